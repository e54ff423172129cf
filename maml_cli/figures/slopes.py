"""Reference power laws, c·x^slope, beside the lines whose rate they stand for."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.figures import labels, tex

DASHES = ((2, 1.5), (9, 2), (9, 2, 2, 2))
_CLEARANCE = 0.04  # above its line, as a share of that line's height


def guide(slope: float, lines: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Return a power law's ends, over the right half of the line that fits it best of those that reach furthest."""
    best_x, best_y, least = np.empty(0), np.empty(0), (np.inf, np.inf)
    for x, y in lines:
        usable = (x > 0) & (y > 0) & np.isfinite(y)
        log_x, log_y = np.log(x[usable]), np.log(y[usable])
        if len(set(log_x)) < 2:
            continue
        right = log_x >= min((log_x[0] + log_x[-1]) / 2, log_x[-2])
        offsets, ends = log_y[right] - slope * log_x[right], log_x[right][[0, -1]]
        if (misfit := (-ends[1], np.ptp(offsets) / np.ptp(ends))) < least:
            best_x, best_y = np.exp(ends), np.exp(offsets.max() + _CLEARANCE * np.ptp(log_y) + slope * ends)
            least = misfit
    return best_x, best_y


def label(slope: float, x: str) -> str:
    fraction = Fraction(slope).limit_denominator(6)
    power = fraction if abs(fraction - slope) < 1e-9 else f"{slope:.3g}"
    base = tex.formula(x or "x", labels.symbol)
    return rf"$\propto {{{base if x.replace('.', '').isidentifier() else f'({base})'}}}^{{{power}}}$"
