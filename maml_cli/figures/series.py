"""Draws one quantity for one line of cells: its exact curve, its Monte Carlo points and its bounds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from maml_cli.arrays import Floats
from maml_cli.inputs import formula
from maml_cli.report.tables import evaluate, numbers

LARGEST_DRAWN = 1e100

# How each kind of mark looks in the legend and, in a line's colour, on the axes.
STYLES: dict[str, dict[str, Any]] = {
    "Monte Carlo ± 2 s.e.": {"marker": "o", "markersize": 3.8, "linestyle": "none"},
    "Monte Carlo, unreliable": {"marker": "o", "markersize": 3.8, "linestyle": "none", "markerfacecolor": "white"},
    "exact": {"linewidth": 1.5},
    "upper bound": {"linewidth": 1.0, "linestyle": "--"},
    "bias bound": {"linewidth": 0.9, "linestyle": "-.", "color": "#D55E00"},
    "variance bound": {"linewidth": 0.9, "linestyle": "-.", "color": "#009E73"},
    "lower bound": {"linewidth": 1.2, "linestyle": ":"},
    "above the scale": {"marker": "x", "markersize": 4.5, "linestyle": "none"},
}
_LONE_MARKERS = {"exact": "_", "upper bound": "v", "lower bound": "^", "bias bound": "1", "variance bound": "2"}
_EXACT = {"risk": "exact_risk", "test_loss": "exact_test_loss"}
_BOUNDS = {
    "risk": {"upper bound": "upper_bound", "lower bound": "lower_bound"},
    "stopping_time": {"upper bound": "stopping_time_upper", "lower bound": "stopping_time_lower"},
}
_TERMS = {"bias bound": "bias_bound", "variance bound": "variance_bound"}
_MEASURED = {"exact_risk": "empirical_risk", "exact_test_loss": "empirical_test_loss"}


@dataclass(frozen=True)
class Marks:
    """Values that the y axis should show."""

    axes: Axes
    x: Floats
    y: Floats
    stable: np.ndarray
    colour: Any


@dataclass
class Painter:
    """Draws lines of cells, and remembers what the legend and the axis limits need."""

    joined: bool  # whether x is a number, so that neighbours are joined
    band: bool  # whether errors are a band and not bars
    detail: int  # 0 draws no bounds, 1 the two bounds, 2 also their terms
    used: dict[str, dict[str, Any]] = field(default_factory=dict)
    marks: dict[str, list[Marks]] = field(default_factory=dict)  # by quantity

    def draw(self, axes: Axes, x: Floats, rows: pd.DataFrame, quantity: str, colour: Any) -> None:
        text = _EXACT.get(quantity, quantity)
        stable = ~(numbers(rows, "alpha") >= numbers(rows, "alpha_stable"))
        marks = self.marks.setdefault(quantity, [])
        curves = {"exact": text, **(_BOUNDS.get(quantity, {}) if self.detail else {})}
        if self.detail > 1 and quantity == "risk":
            curves |= _TERMS
        sampled = text if f"{text}_se" in rows and numbers(rows, f"{text}_se", 0).any() else None
        if sampled:
            del curves["exact"]
        for kind, name in curves.items():
            y = evaluate(rows, name)
            self._curve(axes, x, _drawable(y), kind, colour)
            if kind not in _TERMS:  # a term may sink many decades below everything else
                marks.append(Marks(axes, x, y, stable, colour))

        swapped = sampled or next((name for name in formula.names(text) if name in _MEASURED), None)
        if swapped:
            mean, error = (numbers(rows, _MEASURED.get(swapped, swapped) + end) for end in ("", "_se"))
            y, moved = (evaluate(rows, text, {swapped: mean + shift}) for shift in (0, 1e-3 * error))
            alone = sampled is not None or bool(np.isnan(evaluate(rows, text)).all())
            reliable = numbers(rows, "mc_reliable") != 0
            error = 2e3 * np.abs(moved - y)
            self._points(axes, x, _drawable(y), error, reliable, colour, alone)
            marks.append(Marks(axes, x, np.where(reliable, y + error, np.nan), stable, colour))
            marks.append(Marks(axes, x, y, stable, colour))

    def point_off_scale(self, quantity: str) -> None:
        """Mark, at the top edge, the values that lie above it or overflowed."""
        for one in self.marks[quantity]:
            if (above := one.y > one.axes.get_ylim()[1]).any():
                style = self.used["above the scale"] = STYLES["above the scale"]
                edge: dict[str, Any] = {"transform": one.axes.get_xaxis_transform(), "clip_on": False, "scaley": False}
                one.axes.plot(one.x[above], np.ones(above.sum()), color=one.colour, **edge, **style)

    def _curve(self, axes: Axes, x: Floats, y: Floats, kind: str, colour: Any) -> None:
        known = ~np.isnan(y)
        if not known.any():
            return
        style = STYLES[kind]
        if not self.joined or not (known[1:] & known[:-1]).any():
            size = 13 if kind == "exact" else 4
            style = style | {"linestyle": "none", "marker": _LONE_MARKERS[kind], "markersize": size}
        self.used.setdefault(kind, style)
        axes.plot(x, y, **{"color": colour, **style})

    def _points(
        self, axes: Axes, x: Floats, y: Floats, error: Floats, reliable: np.ndarray, colour: Any, alone: bool
    ) -> None:
        """With no exact curve to follow, the points are `alone` and get a thin line of their own."""
        error = np.nan_to_num(error, nan=0, posinf=0)
        if self.band:
            axes.fill_between(x, y - error, y + error, color=colour, alpha=0.25, linewidth=0)
        if alone and self.joined:
            axes.plot(x, y, color=colour, linewidth=0.6)
        for kind, where in (("Monte Carlo ± 2 s.e.", reliable), ("Monte Carlo, unreliable", ~reliable)):
            if (where := where & ~np.isnan(y)).any():
                bars = None if self.band or not reliable[where].all() else error[where]
                axes.errorbar(x[where], y[where], bars, color=colour, elinewidth=0.9, zorder=3, **STYLES[kind])
                self.used[kind] = STYLES[kind]


def _drawable(y: Floats) -> Floats:
    return np.where(np.abs(y) <= LARGEST_DRAWN, y, np.nan)
