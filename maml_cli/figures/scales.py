"""The scales, limits and ticks of a figure's axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import (
    FuncFormatter,
    LogFormatterSciNotation,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    ScalarFormatter,
)

from maml_cli.arrays import Floats
from maml_cli.figures import tex
from maml_cli.figures.page import fitted, settable, text_width

LARGEST_DRAWN = 1e100
_HEADROOM = {"log": 100, "linear": 5}  # how far beyond the sound values an axis follows unstable or unreliable ones
_ROUNDING_GAP = 14  # values this many decades below the next are zeros, as an interpolating fit's training loss is


class Extent(NamedTuple):
    """Values that an axis should show, and which of them are stable and reliable."""

    values: Floats
    sound: np.ndarray


def spans_decades(values: Floats) -> bool:
    values = np.unique(values[np.isfinite(values)])
    if len(values) < 3 or values[0] <= 0:
        return False
    return bool(values[-1] >= 8 * values[0] and np.diff(values).max() > 2 * np.diff(values).min())


def name_places(axis: Axis, words: list[str], inches: float) -> None:
    """Put words at 0, 1, 2, … Along x, they are wrapped or slanted if they would touch."""
    if axis.axis_name == "x":  # type: ignore[attr-defined]
        room = 0.92 * inches / len(words)
        wrapped = [fitted(word, room, "xtick.labelsize") for word in words]
        lines = [line for word in wrapped for line in word.split("\n")]
        if max(text_width(line, "xtick.labelsize") for line in lines) > room or len(lines) > 3 * len(words):
            slant = 35 if room > 0.2 else 90
            axis.set_ticks(
                range(len(words)), [*map(settable, words)], rotation=slant, ha="right", rotation_mode="anchor"
            )
        else:
            axis.set_ticks(range(len(words)), [*map(settable, wrapped)])
    else:
        axis.set_ticks(range(len(words)), [*map(settable, words)])
    axis.grid(False)


def scale_x(axes: Axes, x: Floats, scale: str | None) -> None:
    distinct = np.unique(x[np.abs(x) <= LARGEST_DRAWN])
    scale = scale or ("log" if spans_decades(distinct) else "linear")
    if scale == "log" and len(positive := distinct[distinct > 0]):
        axes.set_xlim(_with_margin(positive[0], positive[-1]))
        axes.set_xscale("log", nonpositive="mask")
    elif scale == "symlog":
        axes.set_xscale("symlog", linthresh=_least_decade(distinct))
    tick(axes.xaxis, distinct)


def scale_y(panels: Sequence[Axes], extents: list[Extent], scale: str | None, level: float | None) -> None:
    """Take a log axis for a wide range, keep unsound values from flattening the rest, and keep `level` in sight."""
    y = np.concatenate([np.empty(0), *(extent.values for extent in extents)])
    sound = np.concatenate([np.empty(0, dtype=bool), *(extent.sound for extent in extents)])
    drawn = np.abs(y) <= LARGEST_DRAWN
    axes, y, sound = panels[0], y[drawn], sound[drawn]
    if not len(y):
        axes.text(0.5, 0.5, "no finite values", ha="center", transform=axes.transAxes)
        axes.set_yticks([])
        return
    if level is not None:
        y, sound = np.append(y, level), np.append(sound, sound.any())
    calm = np.abs(y[sound] if y[sound].any() else y).max()
    positive = y[(y > 0) & (y <= _HEADROOM["log"] * calm)]
    if not scale:
        wide = len(positive) and level != 0 and not (y < 0).any() and positive.max() >= 8 * positive.min()
        rounding = (np.diff(np.log10(np.sort(y[(y > 0) & sound]))) > _ROUNDING_GAP).any()
        scale = "log" if wide and not rounding else "linear"
    if scale == "log" and len(positive):
        axes.set_ylim(_with_margin(max(positive.min(), 1e-100 * positive.max()), positive.max()))
        axes.set_yscale("log", nonpositive="mask")
    elif scale == "symlog":
        axes.set_yscale("symlog", linthresh=_least_decade(y))
    elif np.ptp(shown := y[np.abs(y) <= _HEADROOM["linear"] * calm]) > 1e-12 * calm:
        axes.set_ylim(shown.min() - 0.06 * np.ptp(shown), shown.max() + 0.06 * np.ptp(shown))
    tick(axes.yaxis)


def tick(axis: Axis, values: Floats | None = None) -> None:
    """Label an axis in plain numbers or real powers of ten. A few well-spread `values` get a tick each."""
    low, high = sorted(axis.get_view_interval())
    logarithmic = axis.get_scale() == "log"
    if logarithmic:
        axis.set_minor_formatter(NullFormatter())
        if high > 1e3 * low:  # they would be a blur, and take longer than the rest of the picture
            axis.set_minor_locator(NullLocator())
    if values is not None and _deserve_ticks(axis, values):
        axis.set_ticks(values, [*map(_number, values)])
        axis.set_ticks([], minor=True)
    elif logarithmic and high < 250 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 4 * low else MaxNLocator(4, steps=[1, 2, 5, 10]))
        plain = low > 1e-4 and high < 1e5
        axis.set_major_formatter(FuncFormatter(_number) if plain else LogFormatterSciNotation(minor_thresholds=(9, 9)))
    elif axis.get_scale() == "linear":
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        formatter = ScalarFormatter(useOffset=False, useMathText=True if not 3e-3 < max(-low, high) < 1e5 else None)
        formatter.set_powerlimits((-3, 5) if formatter.get_useMathText() else (-9, 9))
        axis.set_major_formatter(formatter)


def _deserve_ticks(axis: Axis, values: Floats) -> bool:
    if not 0 < len(values) <= 6 or any(float(f"{value:.2g}") != value for value in values):
        return False
    places = axis.get_transform().transform(values)
    return bool(np.isfinite(places).all() and (np.diff(places) > 0.15 * np.ptp(places)).all())


def _number(value: float, _position: int | None = None) -> str:
    digits = tex.number(round(value) if abs(value) >= 1e3 else value, 3)
    return f"${digits}$" if "^" in digits else settable(digits.replace("-", "−"))


def _least_decade(values: Floats) -> float:
    return float(10 ** np.floor(np.log10(np.abs(values[values != 0]).min()))) if values.any() else 1.0


def _with_margin(low: float, high: float) -> tuple[float, float]:
    margin = (high / low) ** 0.05 if high > low else 2
    return low / margin, high * margin
