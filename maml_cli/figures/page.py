"""What surrounds the panels: the style, the sizes, the legend, the title and the caption."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure, FigureBase
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path

from maml_cli.figures import tex

# Okabe and Ito's colours, which stay distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_LOOK = {
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}
_PRINT_LOOK = {"lines.linewidth": 1.1, "lines.markersize": 4.8, "axes.linewidth": 0.6, "grid.linewidth": 0.5}
_PRINT_LOOK |= {f"{axis}tick.major.{name}": size for axis in "xy" for name, size in (("size", 2.5), ("width", 0.6))}
_PRINT_LOOK |= {"xtick.minor.size": 1.5, "ytick.minor.size": 1.5, "axes.labelpad": 2.5, "savefig.dpi": 300}
# In points: on a screen, and in print.
_TEXT_SIZES = {"font.size": (9, 8), "axes.titlesize": (9, 8), "figure.titlesize": (10.5, 9), "legend.fontsize": (8, 7)}
_TEXT_SIZES |= {"xtick.labelsize": (9, 7), "ytick.labelsize": (9, 7)}
_CAPTION_POINTS, _LINE_SPACING = 7, 1.45
_HANDLE, _GAP = 2.0, 1.2  # in font sizes: a legend's sample, and the room between its columns


class Picture(Figure):
    """A figure that pyplot doesn't know. It keeps its style when it is saved, and shows itself in a notebook."""

    style: dict[Any, Any]
    caption: str  # as LaTeX

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(self.style):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()


def style(for_print: bool) -> dict[str, Any]:
    """Return our choice for each of matplotlib's settings that the user's style leaves at its default."""
    user: Any = mpl.rcParams
    look = _LOOK | (_PRINT_LOOK if for_print else {})
    if user["font.size"] == mpl.rcParamsDefault["font.size"]:
        look |= {key: sizes[for_print] for key, sizes in _TEXT_SIZES.items()}
    defaults: Any = mpl.rcParamsDefault
    ours = {key: value for key, value in look.items() if user[key] == defaults[key]}
    return ours | ({"savefig.bbox": "standard"} if for_print else {})  # cropping would change the width


@contextmanager
def styled(settings: dict[Any, Any]) -> Iterator[None]:
    with mpl.rc_context(settings), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def settable(label: str) -> str:
    """Return a label in the form that matplotlib needs, which differs if the user's style has LaTeX set the text."""
    return tex.for_latex(label) if mpl.rcParams["text.usetex"] else label


def _font(size: Any) -> FontProperties:
    """`size` is in points, or names one of matplotlib's settings."""
    return FontProperties(size=mpl.rcParams[size] if isinstance(size, str) else size)  # type: ignore[index]


def text_width(label: str, size: Any) -> float:
    """Return about the inches that a label takes. Mathematics counts by its letters, as setting it would be slow."""

    def letters(math: re.Match) -> str:
        spaced = re.sub(r"([=+]|(?<=\w)-)", r" \1 ", math[0].replace(r"\mathrm", "").replace("\\ ", " "))
        return re.sub(r"[{}$^_\\]", "", re.sub(r"\\[A-Za-z]+", "a", spaced))

    return text_to_path.get_text_width_height_descent(tex.MATH.sub(letters, label), _font(size), False)[0] / 72


def wrapped(pieces: Sequence[str], inches: float, size: Any) -> str:
    """Join pieces into lines that fit, breaking only between pieces."""
    lines, used, space = [""], 0.0, _font(size).get_size_in_points() / 72 / 3
    for piece in pieces:
        width = text_width(piece, size)
        if used and used + space + width > inches:
            lines, used = [*lines, ""], 0.0
        lines[-1] += " " * bool(used) + piece
        used += space * bool(used) + width
    return "\n".join(lines)


def _words(label: str) -> list[str]:
    """Split at the spaces outside mathematics, but not round an equals sign."""
    return re.findall(r"(?:\\\$|\$.*?\$| = |\S)+", label)


def fitted(label: str, inches: float, size: Any) -> str:
    """Wrap a label into as few lines as fit, of about equal length."""
    words = _words(label)
    text = wrapped(words, inches, size)
    if breaks := text.count("\n"):
        narrower = (wrapped(words, share * inches, size) for share in np.arange(0.5, 1, 0.05))
        return next((even for even in narrower if even.count("\n") == breaks), text)
    return text


class Legend(NamedTuple):
    """A legend's entries, and the inches that it adds to the figure."""

    handles: list[Artist]
    labels: list[str]
    columns: int
    below: bool
    width: float
    height: float

    @classmethod
    def of(cls, groups: Sequence[Sequence[Artist]], room: float | None) -> "Legend":
        """Plan a legend beside the panels, or if it has only `room` inches of width, below them."""
        gap = [] if room else [Line2D([], [], linestyle="none", label="")]
        handles = [handle for group in groups if group for handle in (*gap, *group)][len(gap) :]
        unit = _font("legend.fontsize").get_size_in_points() / 72
        longest = (room - (_HANDLE + 2) * unit) if room else 2.6
        labels = [fitted(str(handle.get_label()), longest, "legend.fontsize") for handle in handles]
        widths = [max(text_width(line, "legend.fontsize") for line in label.split("\n")) for label in labels]
        for rows in range(1, len(handles) + 1) if room else [25]:
            columns = max(1, -(-len(handles) // rows))
            split = np.array_split(np.arange(len(handles)), columns)
            width = sum(max((widths[i] for i in column), default=0) + (_HANDLE + 0.6 + _GAP) * unit for column in split)
            height = max(sum(1.2 * labels[i].count("\n") + 1.5 for i in column) for column in split) * unit + 0.5 * unit
            if not room or width <= room:
                break
        if not handles:
            return cls([], [], 1, False, 0.0, 0.0)
        return cls(handles, [*map(settable, labels)], columns, bool(room), width, height)

    def add_to(self, container: Any, **placing: Any) -> None:
        if self.handles:
            spacing = {"handlelength": _HANDLE, "handletextpad": 0.6, "columnspacing": _GAP, "labelspacing": 0.4}
            container.legend(self.handles, self.labels, ncols=self.columns, **spacing, **placing)

    def add_outside(self, container: FigureBase) -> None:
        self.add_to(container, loc="outside lower center" if self.below else "outside right center", borderaxespad=0.1)


def title_and_height(title: str, inches: float) -> tuple[str, float]:
    text = fitted(tex.plain(title), 0.96 * inches, "figure.titlesize")
    return settable(text), (text.count("\n") + 1.3) * 1.2 * _font("figure.titlesize").get_size_in_points() / 72


def caption_and_height(phrases: Sequence[str], inches: float) -> tuple[str, float]:
    room = 0.95 * inches
    pieces = [
        piece for text in phrases for piece in ([text] if text_width(text, _CAPTION_POINTS) < room else _words(text))
    ]
    text = wrapped(pieces, room, _CAPTION_POINTS)
    return settable(text), (text.count("\n") + 1.6) * _LINE_SPACING * _CAPTION_POINTS / 72


def add_foot(figure: Figure, legend: Legend | None, caption: str, caption_height: float) -> None:
    """Put a legend, and below it the caption, at the foot of the figure, and keep the panels out of their way."""
    above_caption = caption_height / figure.get_figheight()
    if caption:
        placing: dict[str, Any] = {"ha": "center", "va": "center", "linespacing": 1.3}
        figure.text(0.5, above_caption / 2, caption, size=_CAPTION_POINTS, alpha=0.75, **placing)
    if legend:
        legend.add_to(figure, loc="lower center", bbox_to_anchor=(0.5, above_caption), borderaxespad=0)
    foot = min(above_caption + (legend.height / figure.get_figheight() if legend else 0), 0.7)
    figure.set_layout_engine("constrained", rect=(0, foot, 1, 1 - foot), wspace=0.04)
