"""The scales, limits and ticks of a figure's axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from maml_cli.arrays import Floats
from maml_cli.figures.labels import value_label
from maml_cli.figures.series import LARGEST_DRAWN, Marks

_HEADROOM = 100  # how far above the stable cells' values the axis follows unstable ones


def spans_decades(values: Floats) -> bool:
    values = np.unique(values[np.isfinite(values)])
    if len(values) < 3 or values[0] <= 0:
        return False
    return bool(values[-1] >= 10 * values[0] and np.diff(values).max() > 2 * np.diff(values).min())


def scale_x(axes: Axes, x: Floats, words: list[str]) -> None:
    distinct = np.unique(x[np.isfinite(x)])
    if words:
        axes.set_xticks(range(len(words)), words, rotation=30 * (sum(map(len, words)) > 36))
        axes.set_xlim(-0.5, len(words) - 0.5)
        axes.grid(False, axis="x")
    elif spans_decades(distinct):
        axes.set_xlim(_with_margin(distinct[0], distinct[-1]))
        axes.set_xscale("log")
        _plain_ticks(axes.xaxis)
    elif 0 < len(distinct) <= 5 and (np.diff(distinct) > 0.2 * np.ptp(distinct)).all():
        axes.set_xticks(distinct, list(map(value_label, distinct)))
    else:
        axes.locator_params("x", nbins=5)


def scale_y(panels: np.ndarray, marks: list[Marks]) -> None:
    """Take a log axis for a wide range, and keep unstable cells from flattening the rest."""
    y, stable = (np.concatenate([getattr(one, name) for one in marks]) for name in ("y", "stable"))
    drawn = np.abs(y) <= LARGEST_DRAWN
    if not drawn.any():
        panels[0].text(0.5, 0.5, "no finite values", ha="center", transform=panels[0].transAxes)
    positive, calm = y[drawn & (y > 0)], y[drawn & stable & (y > 0)]
    if not len(positive) or (y < 0).any() or positive.max() < 8 * positive.min():
        return
    top = positive[positive <= _HEADROOM * calm.max()].max() if len(calm) else positive.max()
    panels[0].set_ylim(_with_margin(min(max(positive.min(), 1e-100 * top), top / 8), top))
    panels[0].set_yscale("log")
    _plain_ticks(panels[0].yaxis)
    for line in (line for axes in panels for line in axes.lines):  # a 0 has no place here
        values = np.asarray(line.get_ydata(), dtype=float)
        line.set_ydata(np.where(values > 0, values, np.nan))


def _with_margin(low: float, high: float) -> tuple[float, float]:
    margin = (high / low) ** 0.05
    return low / margin, high * margin


def _plain_ticks(axis: Axis) -> None:
    """Label a short log axis 1, 2, 5, 10 in plain numbers."""
    low, high = axis.get_view_interval()
    axis.set_minor_formatter(NullFormatter())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
