"""The constants c, f and g through which the bounds know the data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.model.cell import Cell
from maml_cli.model.directions import directions, is_integrated, probe
from maml_cli.theory.moments import Moments, moments


@dataclass(frozen=True)
class Constants:
    """M_ij ≤ c h_i λ_j (Proposition B.1), and g h/n₂ ≤ π ≤ f h (Lemmas C.1 and B.8)."""

    c: float
    f: float
    g: float
    alpha_max: float  # 1/(c Σλ)


def constants(cell: Cell) -> Constants | None:
    """Return the constants that `cell.bounds` names, or None if their conditions on β fail."""
    return tight_constants(cell) if cell.bounds == "tight" else printed_constants(cell)


def tight_constants(cell: Cell) -> Constants:
    """Return constants from the exact M and π. Since M_ij² ≤ M_ii M_jj, they hold for any β.

    c = max(√M_ii/h_i) max(√M_jj/λ_j)      f = max(π/h)      g = n₂ min(π/h)
    """
    c = np.sqrt(
        _largest(cell, lambda training: training.diagonal_ratio / training.ratios.h**2)
        * _largest(cell, lambda training: training.diagonal_ratio)
    )
    f = _largest(cell, lambda training: training.noise_ratio / training.ratios.h)
    g = 0.0 - cell.n2 * _largest(cell, lambda training: -training.noise_ratio / training.ratios.h)
    return Constants(float(c), f, g, 1 / float(c * directions(cell.space).trace))


def _largest(cell: Cell, quantity: Callable[[Moments], Floats]) -> float:
    """Return a quantity's largest value over all d directions, also between the nodes of an integral."""
    training = moments(cell)
    values = quantity(training)
    largest = float(values.max())
    for _ in range(4 * is_integrated(cell.space)):
        k, best = training.directions.k, int(values.argmax())
        before, after = k[max(best - 1, 0)], k[min(best + 1, len(k) - 1)]
        if after - before <= 2:
            break
        training = training.on(probe(cell.space, np.unique(np.rint(np.linspace(before, after, 65)))))
        values = quantity(training)
        largest = max(largest, float(values.max()))
    return largest


def printed_constants(cell: Cell) -> Constants | None:
    """Return the paper's constants for Gaussian data (c₁ = 3, b₁ = 1, σₓ = 1), with C from Lemma F.1."""
    training, beta, variance = moments(cell), cell.beta_tr, cell.sigma**2
    space = training.directions
    top, tau = float(space.lam[0]), beta**2 * space.trace_squared
    if max(abs(beta), abs(cell.beta_te)) * top >= 1:
        return None
    root = float(np.sqrt(210 * (1 + tau**2 / (1 - beta * top) ** 4)))
    c = 3 * (1 + 8 * abs(beta) * top * root + 64 * root * tau)
    f = c * space.total(space.nu * space.lam) + 12 * variance * root * tau + variance / cell.n2
    g = variance + space.total(space.nu * training.h) + (tau / cell.n1 if beta <= 0 else 0)
    return Constants(c, f, g, 1 / (c * space.trace))
