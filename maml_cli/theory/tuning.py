"""The step size with the least exact risk."""

from dataclasses import replace

import numpy as np

from maml_cli.errors import InputError
from maml_cli.model.cell import Cell
from maml_cli.theory.exact import ExactRisk
from maml_cli.theory.moments import moments

_RATIO = 2**0.5
_GOLDEN = (3 - 5**0.5) / 2
_DIGITS = 7  # so that the value, and with it the process id, is the same on other processors


def best_alpha(cell: Cell) -> float:
    """Scan α on a log grid in both directions from the stability limit, then refine each dip."""
    at, steps = moments(cell), np.array([cell.T])
    top = float(np.abs(at.h).max()) or float(at.directions.lam[0])
    risks, biases = dict[float, float](), dict[float, float]()

    def tried(alpha: float) -> float:
        alpha = float(f"{alpha:.{_DIGITS}g}")
        if alpha not in risks:
            bias, _, total = ExactRisk(replace(cell, alpha=alpha)).at(steps)
            biases[alpha], risks[alpha] = bias[0], np.inf if np.isnan(total[0]) else total[0]
        return alpha

    def risk(alpha: float) -> float:
        return risks[tried(alpha)]

    idle = 1e-8 / (top * cell.T)  # too small to move the weights
    untrained = biases[tried(idle)]
    alpha = anchor = at.alpha_stable or 1 / top
    while risk(alpha) < 4 * untrained and alpha < 1e9 * anchor:  # a short run may do best past the limit
        alpha *= _RATIO
    alpha = anchor
    while alpha > idle:
        alpha /= _RATIO
        bias = biases[tried(alpha)]
        if alpha * top < 1 and at.alpha_stable and bias > min(risks.values()):  # and from here it only rises
            break

    grid = sorted(risks)
    for low, middle, high in zip(grid, grid[1:], grid[2:], strict=False):
        if not risk(low) > risk(middle) <= risk(high) or risk(middle) > 2 * min(risks.values()):
            continue
        while high - low > 1e-5 * middle:
            trial = middle + _GOLDEN * ((high if high - middle > middle - low else low) - middle)
            if risk(trial) < risk(middle):
                middle, trial = trial, middle
            low, high = (trial, high) if trial < middle else (low, trial)
    best = min(risks, key=risks.__getitem__)
    if not risk(best) < untrained * (1 - 1e-7):
        raise InputError("alpha=best: no step size does better here than not training. Give alpha a number.")
    return best
