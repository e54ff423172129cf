"""A run's picture: panels, axes, legend and caption."""

import re
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from maml_cli.arrays import Floats
from maml_cli.figures import labels
from maml_cli.figures.choice import FigureChoice
from maml_cli.figures.layout import Layout, choose
from maml_cli.figures.scales import scale_x, scale_y, spans_decades
from maml_cli.figures.series import STYLES, Painter
from maml_cli.model.settings import SETTINGS
from maml_cli.report.tables import Tables, evaluate
from maml_cli.store.files import atomic

# Okabe and Ito's colours, which stay distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MOST_PANELS, _MOST_LINES, _MOST_LEGEND = 12, 40, 12
_LOOK: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


def draw(tables: Tables, choice: FigureChoice, paths: list[Path]) -> None:
    """Draw the tables once, and save the picture in the format of each path's suffix."""
    with mpl.rc_context(_LOOK), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = build(tables, choice)
        for path in paths:
            with atomic(path) as file:
                figure.savefig(file, format=path.suffix[1:])


def build(tables: Tables, choice: FigureChoice) -> Figure:
    layout, given = choose(tables.records, tables.axes, choice), [record.given for record in tables.records]
    rows = tables.curves if layout.curves else tables.results
    cell_of = tables.cell_numbers(rows)
    x, ticks = _positions(tables, layout.x, rows)
    remarks: list[str] = []
    panels, panel_of = _groups(given, layout.panels, _MOST_PANELS, "panels", remarks)
    lines, line_of = _groups(given, layout.lines, _MOST_LINES, "lines", remarks)

    figure, grid = _grid(len(panels), len(layout.quantities))
    colours, scale = _colours([given[cell] for cell in lines.values()], layout)
    painter = Painter(joined=not ticks, band=layout.curves, detail=_detail(tables, len(lines)))
    for panel, (number, cell) in enumerate(panels.items()):
        for place, line in enumerate(lines):
            chosen = np.flatnonzero((panel_of[cell_of] == number) & (line_of[cell_of] == line))
            chosen = chosen[np.argsort(x[chosen], kind="stable")]
            dodge = 0.6 * ((place + 0.5) / len(lines) - 0.5) if ticks else 0
            for axes, quantity in zip(grid[:, panel], layout.quantities, strict=True):
                painter.draw(axes, x[chosen] + dodge, rows.take(chosen), quantity, colours[place])
        for axes in grid[:, panel]:
            axes.set_title(_wrapped(labels.settings_label(given[cell], layout.panels).split(", "), 44, ", "))
    for panel_row, quantity in zip(grid, layout.quantities, strict=True):
        scale_y(panel_row, painter.marks[quantity])
        painter.point_off_scale(quantity)
        for axes in panel_row:
            scale_x(axes, x, ticks)
            axes.set_xlabel(labels.axis_label(layout.x))
            if axes.get_subplotspec().is_first_col() or len(panels) == 1:
                axes.set_ylabel(labels.quantity_label(quantity))

    handles = [
        Line2D([], [], **{"color": colours[0] if len(lines) == 1 else "0.25", **painter.used[kind]}, label=kind)
        for kind in STYLES
        if kind in painter.used
    ]
    if scale:
        figure.colorbar(scale, ax=grid.ravel().tolist(), label=labels.axis_label(layout.lines[0]), aspect=30)
    elif layout.lines:
        named = [labels.settings_label(given[cell], layout.lines) for cell in lines.values()]
        handles += [
            Line2D([], [], color=colour, linewidth=3, label=name) for colour, name in zip(colours, named, strict=True)
        ]
    _annotate(figure, handles, choice.title, labels.caption(tables, "upper bound" in painter.used) + remarks)
    return figure


def _detail(tables: Tables, lines: int) -> int:
    """Draw the bounds unless they would crowd the lines, or stretch the axes for a few cells' sake."""
    if lines > 4 or tables.results["weight_head"].notna().mean() < 0.3:
        return 0
    return 2 if lines == 1 else 1


def _positions(tables: Tables, name: str, rows: Any) -> tuple[Floats, list[str]]:
    """Return each row's x and, if x is not a number throughout, the words that stand at 0, 1, 2, …"""
    if name not in SETTINGS or (SETTINGS[name].numeric and name in rows and rows[name].notna().all()):
        return evaluate(rows, name), []
    values = [record.settings.get(name) for record in tables.records]
    places = {value: i for i, value in enumerate(dict.fromkeys(values))}
    return np.array([places[value] for value in values], dtype=float), list(map(labels.value_label, places))


def _groups(
    given: list[dict[str, Any]], keys: list[str], most: int, noun: str, remarks: list[str]
) -> tuple[dict[int, int], np.ndarray]:
    """Number the cells by their values of `keys`. Return a cell of each group that is drawn, and the numbers."""
    numbers: dict[tuple, int] = {}
    number_of = np.array([numbers.setdefault(tuple(map(cell.get, keys)), len(numbers)) for cell in given])
    firsts = np.unique(number_of, return_index=True)[1]
    if len(numbers) > most:
        remarks.append(f"{most} of {len(numbers)} {noun} are drawn")
    drawn = np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)
    return {number: int(firsts[number]) for number in drawn.tolist()}, number_of


def _grid(panels: int, quantities: int) -> tuple[Figure, np.ndarray]:
    """Return a figure and its axes, by quantity and panel."""
    count = panels * quantities
    across = min(count, 3 if count != 4 else 2) if panels == 1 else panels if panels <= 4 else 3 + (panels > 9)
    per_quantity = -(-panels // across)
    down = -(-count // across) if panels == 1 else quantities * per_quantity
    width, height = (4.6, 3.5) if count == 1 else (3.4, 2.8)
    figure = Figure(figsize=(width * across, height * down), layout="constrained")
    spec, grid = figure.add_gridspec(down, across), np.empty((quantities, panels), dtype=object)
    for quantity, panel in np.ndindex(grid.shape):
        place = quantity if panels == 1 else quantity * per_quantity * across + panel
        grid[quantity, panel] = figure.add_subplot(spec[place], sharex=grid[0, 0], sharey=grid[quantity, 0])
    return figure, grid


def _colours(lines: list[dict[str, Any]], layout: Layout) -> tuple[list[Any], ScalarMappable | None]:
    """Return each line's colour, and a colour scale where the lines are too many for a legend."""
    if len(lines) <= len(_COLOURS):
        return list(_COLOURS[: len(lines)]), None
    values = [line.get(layout.lines[0]) for line in lines]
    if len(lines) <= _MOST_LEGEND or len(layout.lines) > 1 or not all(isinstance(v, int | float) for v in values):
        return list(mpl.colormaps["viridis"](np.linspace(0, 0.92, len(lines)))), None
    numbers = np.array(values, dtype=float)
    scale = ScalarMappable((LogNorm if spans_decades(numbers) else Normalize)(numbers.min(), numbers.max()))
    return list(scale.to_rgba(numbers)), scale


def _wrapped(phrases: list[str], width: int, separator: str) -> str:
    """Join phrases into lines of about `width` letters, breaking only between phrases."""
    lines, length = [""], 0
    for phrase in phrases:
        size = len(re.sub(r"(?<!\\)\$.*?\$", "xx", phrase)) + len(separator)
        if length and length + size > width:
            lines, length = [*lines, ""], 0
        lines[-1] += separator * bool(length) + phrase
        length += size
    return "\n".join(lines)


def _annotate(figure: Figure, handles: list[Line2D], title: str | None, phrases: list[str]) -> None:
    """Add the legend on the right, the title above and the caption below, growing the figure to fit."""
    width, height = figure.get_size_inches()
    if handles:
        figure.legend(handles=handles, loc="outside right center")
        width += 0.6 + 0.062 * max(len(re.sub(r"\$.*?\$", "xx", str(handle.get_label()))) for handle in handles)
        height = max(height, 0.17 * len(handles))
    if title:
        figure.suptitle(labels.plain(title), fontsize=10.5)
    caption = _wrapped(phrases, int(width * 17), ";  ")
    figure.supxlabel(caption, fontsize=7, color="0.3", linespacing=1.4)
    figure.set_size_inches(width, height + 0.15 * (caption.count("\n") + 1) + 0.25 * bool(title))
