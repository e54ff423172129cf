"""The step size with the least exact risk, when nothing else is tuned."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maml_cli.model.cell import Cell
from maml_cli.theory import coverage
from maml_cli.theory.exact import exact_risk
from maml_cli.theory.moments import alpha_stable, closed_form, moments

_RATIO = 2**0.5
_GOLDEN = (3 - 5**0.5) / 2
_DIGITS = 7  # so that the value, and with it the process id, is the same on other processors


def top_curvature(cell: Cell) -> float:
    """Return the largest |h|, or λ₁ if the meta-Hessian is 0."""
    training = moments(cell, coarse=not closed_form(cell))
    return float(np.abs(training.h).max() or training.directions.lam[0])


def natural_alpha(cell: Cell, coarse: bool) -> float:
    """Return the step size around which to search: the stability limit, if there is one."""
    limit = alpha_stable(cell, coarse=coarse)
    return limit if 0 < limit < np.inf else 1 / top_curvature(cell)


def best_alpha(cell: Cell, heartbeat: Callable[[float], None]) -> float | None:
    """Scan α on a log grid in both directions from the stability limit, then refine each dip.

    Return None if no step size does better than not training.
    """
    coarse = not (closed_form(cell) and coverage.is_plain_sgd(cell))
    steps, top = np.array([cell.T]), (top_curvature(cell) + cell.weight_decay) * (cell.step_schedule.peak() or 1)
    risks, biases = dict[float, float](), dict[float, float]()

    def tried(alpha: float) -> float:
        alpha = float(f"{alpha:.{_DIGITS}g}")
        if alpha not in risks:
            heartbeat(0)
            trial = exact_risk(replace(cell, alpha=alpha), coarse=coarse, progress=lambda _: heartbeat(0))
            bias, _, total = trial.at(steps)
            biases[alpha], risks[alpha] = bias[0], np.inf if np.isnan(total[0]) else total[0]
        return alpha

    def risk(alpha: float) -> float:
        return risks[tried(alpha)]

    idle = 1e-8 * (1 - cell.momentum) / (top * cell.T)  # too small to move the weights
    untrained = biases[tried(idle)]
    alpha = anchor = natural_alpha(cell, coarse)
    while risk(alpha) < 4 * untrained and alpha < 1e9 * anchor:  # a short run may do best past the limit
        alpha *= _RATIO
    # Below this step the mean nears its goal without overshooting, so a smaller one only adds bias.
    alpha, damped = anchor, (1 - cell.momentum**0.5) ** 2 / top if alpha_stable(cell, coarse=coarse) else 0
    while alpha > idle:
        alpha /= _RATIO
        if biases[tried(alpha)] > min(risks.values()) and alpha < damped:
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
    return best if risk(best) < untrained * (1 - 1e-7) else None
