"""Checks that no event too rare to be seen carries a Monte Carlo mean that has no exact risk beside it.

Each rests on a bound for the tail of the largest eigenvalue of S = XᵀX/n, and errs toward doubt.
"""

from collections.abc import Callable

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.model.cell import Cell
from maml_cli.model.directions import directions
from maml_cli.model.laws import Independent
from maml_cli.theory.sampled import gain

_RARE_TASK = 1e-3  # commoner tasks show in the trials themselves
_RARE_POOL = 1e-6


def _tail(cell: Cell, n: int) -> tuple[Floats, Floats]:
    """Return levels s from 0 to the largest possible, and a bound on ln P(the largest eigenvalue of S ≥ s).

    Data that concentrates as a Gaussian of variance v does has √(n s) pass √(n λ₁) + √Σλ + t√v with a chance
    below exp(−t²/2). Any rows with ‖x‖² ≤ R have the matrix Chernoff bound (Σλ/λ₁) (e^(s − λ₁) (λ₁/s)^s)^(n/R).
    """
    space, law = directions(cell.space), cell.law
    top, trace = space.lam[0], space.trace
    if isinstance(law, Independent):
        longest, variance = law.largest_square * trace, top
    else:
        assert cell.space.population is not None
        longest, variance = cell.space.population.tails()
    typical = (np.sqrt(top) + np.sqrt(trace / n)) ** 2 if variance else top
    ceiling = min(max(longest, top), 1e6 * typical)
    middle = min(typical, ceiling)
    levels = np.concatenate([np.linspace(0, middle, 200), np.geomspace(middle, ceiling, 3000)])
    s = np.maximum(levels, typical)
    if variance:
        return levels, -n * (np.sqrt(s) - np.sqrt(typical)) ** 2 / (2 * max(variance, top))
    return levels, np.log(trace / top) + n / ceiling * (s - top - s * np.log(s / top))


def _likely_levels(cell: Cell, n: int, chance: float) -> Floats:
    """Return levels up to the one that the largest eigenvalue passes with at most this chance."""
    levels, log_chances = _tail(cell, n)
    return levels[: np.count_nonzero(log_chances > np.log(chance)) + 1]


def _rare_tasks_matter(cell: Cell, n: int, factor: Callable[[Floats], Floats]) -> bool:
    """Say whether rare tasks might hold a tenth of the mean of factor(S)²."""
    levels, log_chances = _tail(cell, n)
    log_sizes = np.maximum.accumulate(2 * np.log(np.abs(factor(levels))))
    rare = (log_chances < np.log(_RARE_TASK)) & ~(np.isinf(log_sizes) & (log_chances < -1e4))
    usual = log_sizes[levels <= directions(cell.space).lam[0]].max()
    return bool(rare.any() and not (log_sizes + log_chances)[rare].max() <= usual + np.log(0.1))


def test_tasks_matter(cell: Cell) -> bool:
    return _rare_tasks_matter(cell, cell.m, lambda s: cell.adapts_in_testing.p(s, cell.beta_te))


def training_tasks_matter(cell: Cell) -> bool:
    return _rare_tasks_matter(cell, cell.inner_samples, lambda s: _gain(cell, s))


def _gain(cell: Cell, s: Floats) -> Floats:
    return gain(cell.rule, cell.adapts_in_training, s, cell.beta_tr, directions(cell.space).lam[0])


def pools_may_diverge(cell: Cell) -> bool:
    """Say whether SGD may diverge on more than one pool in a million, although it is stable on fresh tasks.

    A task whose meta-Hessian has the norm g multiplies the error along one direction by up to αg − 1.
    In a small pool nothing undoes that, so αg must stay below 2. In a large one the other tasks damp
    that direction between two visits, except for its part outside their span. A meta-Hessian that
    isn't positive diverges at any α.
    """
    assert cell.task_pool is not None
    pool, space = cell.task_pool, directions(cell.space)
    top, chance = space.lam[0], _RARE_POOL / (2 * pool)
    gains = _gain(cell, _likely_levels(cell, cell.inner_samples, chance))
    outer = _likely_levels(cell, cell.n2, chance)[-1] if cell.rule.splits else top
    signs = gains
    if cell.rule.splits and not cell.rule.descends_loss:
        # Here only the pool's mean must be positive. One large outer set can outweigh outer/top other tasks in it.
        signs = _gain(cell, _likely_levels(cell, round(cell.n1 * max(1, pool * top / outer)), chance))
    if signs.min() < -1e-12:
        return True
    norm = np.abs(gains).max() * outer

    rate = cell.alpha * cell.step_schedule.peak() / (1 - cell.momentum)
    others = max(pool - 8, 0) / 2  # a few others may all be weak along that direction
    h = np.abs(_gain(cell, space.lam)) * (space.lam if cell.rule.splits else top)
    damping = others * rate * space.total(space.lam * h) / space.trace
    private = space.total(space.lam * (space.k > others * cell.outer_samples)) / space.trace
    step = rate * (norm + cell.weight_decay)
    return not (step < 1 + np.sqrt(1 + damping) and step * private < 2)


def least_squares_doubt(cell: Cell) -> str | None:
    """Say why the mean risk of a pool's least-squares solution can't be trusted, if it can't.

    With r rows and d directions, the risk holds the inverse of a Wishart matrix, whose mean is finite only
    for |r − d| > 1, and its variance only for |r − d| > 3. At r = d its least eigenvalue is about λ_d/d, so a
    ridge far below that doesn't help. Nor do further directions, which act as a ridge of their Σλ.
    """
    assert cell.task_pool is not None
    space, rows = directions(cell.space), cell.task_pool * cell.outer_samples
    lam = space.lam * (space.lam > 1e-12 * space.lam[0]) if cell.space.population else space.lam
    beyond = np.append(np.cumsum((space.multiplicity * lam)[:0:-1])[::-1], 0)
    ridge = beyond + cell.weight_decay * rows
    ends = np.flatnonzero(ridge < lam / space.k / 10)  # of the directions that count
    if not len(ends):
        return None
    for end in ends[np.abs(space.k[ends] - rows) <= 3][::-1]:
        fault = "has no finite mean" if abs(space.k[end] - rows) <= 1 else "has no finite variance"
        fault = "has tails too heavy to sample" if ridge[end] else fault
        return f"With {rows:,} rows for {space.k[end]:,.0f} directions, the risk {fault}. See median_risk."
    if cell.space.population or _adaptation_may_hide_a_direction(cell, round(space.k[ends[-1]])):
        return "Rare pools that are nearly singular may carry the mean. See median_risk, or add weight_decay."
    return None


def _adaptation_may_hide_a_direction(cell: Cell, d: int) -> bool:
    """A task's rows lose a direction where p nearly vanishes. That matters if all the tasks to spare lose it too."""
    assert cell.task_pool is not None
    rank = min(cell.outer_samples, d)
    if cell.task_pool * rank < d - 3:
        return False
    spare = max(1, cell.task_pool - (d - 1) // rank)
    levels = np.append(directions(cell.space).lam[0], _likely_levels(cell, cell.inner_samples * spare, _RARE_POOL))
    p = cell.adapts_in_training.p(levels, cell.beta_tr)
    return bool(abs(p[-1]) < abs(p[0]) / 100 or (p.min() < 1e-4 and cell.task_pool * rank <= d + 3))
