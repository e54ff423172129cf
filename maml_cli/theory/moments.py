"""The first two moments of an SGD step, direction by direction.

Everything is held as a ratio to λ, since λ or its square may underflow where the ratio doesn't.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.model.cell import Cell
from maml_cli.model.directions import Directions, crossings, directions, is_integrated
from maml_cli.model.space import Space
from maml_cli.model.testing import scorer
from maml_cli.theory.perron import largest_eigenvalue
from maml_cli.theory.polynomials import TERMS, Polynomials, polynomials


@dataclass(frozen=True)
class Moments:
    """h, M and π of a meta-batch, on some directions.

    M_ij = λ_i λ_j (1{i=j} (h_ratio² + excess)_i + powers_iᵀ coupling powers_j)
    """

    directions: Directions
    cuts: tuple[int, ...]  # that any other set of directions for this cell needs too
    beta: float
    polynomials: Polynomials  # of one task
    meta_batch: int
    sigma: float
    task_sums: Floats  # Σ λ ν powers, over all directions

    def on(self, other: Directions) -> "Moments":
        """Return the same moments on other directions of the same space."""
        return replace(self, directions=other)

    @cached_property
    def powers(self) -> Floats:
        """(x − centre)^p, one row for each p."""
        return _powers(self.beta * self.directions.lam - self.polynomials.centre)

    def h_at(self, lam: Floats) -> Floats:
        """Return h for any eigenvalues."""
        return lam * np.polyval(self.polynomials.hessian[2::-1], self.beta * lam - self.polynomials.centre)

    @cached_property
    def h_ratio(self) -> Floats:
        return self.polynomials.hessian @ self.powers

    @cached_property
    def h(self) -> Floats:
        return self.directions.lam * self.h_ratio

    @cached_property
    def excess(self) -> Floats:
        return self.polynomials.excess @ self.powers / self.meta_batch

    @cached_property
    def coupling(self) -> Floats:
        return self.polynomials.coupling / self.meta_batch

    @cached_property
    def diagonal_ratio(self) -> Floats:
        """M_ii/λ_i²."""
        return self.h_ratio**2 + self.excess + (self.powers * (self.coupling @ self.powers)).sum(axis=0)

    @cached_property
    def noise_ratio(self) -> Floats:
        """π/λ."""
        task = self.polynomials
        own = (self.h_ratio**2 + task.excess @ self.powers) * self.directions.lam * self.directions.nu
        shared = (task.coupling @ self.task_sums + self.sigma**2 * task.noise) @ self.powers
        return np.maximum(own + shared, 0) / self.meta_batch

    @cached_property
    def alpha_stable(self) -> float:
        """The risk stays bounded exactly when α is under 2/(the largest eigenvalue of diag(h)⁻¹ M)."""
        lam, ratio = self.directions.lam, self.h_ratio
        if ratio.min() <= 0:
            return 0.0
        return 2 / self._largest(lam * (ratio + self.excess / ratio), 1 / ratio)

    def log_growth(self, alpha: float) -> float:
        """Return the logarithm of the largest eigenvalue of A = I − 2α diag(h) + α²M."""
        return float(np.log1p(self._largest(self.step_diagonal(alpha), alpha**2 * self.directions.lam)))

    def step_diagonal(self, alpha: float) -> Floats:
        """Return the diagonal part of A − I."""
        return alpha * self.h * (alpha * self.h - 2) + (alpha * self.directions.lam) ** 2 * self.excess

    def _largest(self, diagonal: Floats, left: Floats) -> float:
        right = self.directions.multiplicity * self.directions.lam
        return largest_eigenvalue(diagonal, left * self.powers, self.coupling, right * self.powers)


def _powers(t: Floats) -> Floats:
    powers = np.ones((TERMS, len(t)))
    for p in range(1, TERMS):
        np.multiply(powers[p - 1], t, out=powers[p])
    return powers


def moments(cell: Cell) -> Moments:
    """Return the moments of a one-step learner on fresh Gaussian tasks."""
    first_order = cell.learner == "fomaml"
    return _moments(cell.space, first_order, cell.beta_tr, cell.n1, cell.n2, cell.meta_batch, cell.sigma)


@lru_cache(maxsize=2)
def _moments(space: Space, first_order: bool, beta: float, n1: int, n2: int, meta_batch: int, sigma: float) -> Moments:
    found = directions(space)
    cuts: tuple[int, ...] = ()
    if is_integrated(space) and beta * found.lam[0] > 1:  # h has a narrow dip at x = 1
        cuts = tuple(crossings(space, found.k, lambda lam: beta * lam >= 1))
        found = directions(space, cuts)
    x = beta * found.lam
    task = polynomials(first_order, n1, n2, found.total(x**2), found.total((x**2) ** 2), centre=int(x[0] > 0.5))
    task_sums = _powers(x - task.centre) @ (found.multiplicity * found.lam * found.nu)
    return Moments(found, cuts, beta, task, meta_batch, sigma, task_sums)


def adapted_ratio(cell: Cell, lam: Floats) -> Floats:
    """Return h_te/λ for any eigenvalues."""
    return scorer(cell).ratios(lam)[0]


def bayes_error(cell: Cell) -> float:
    """Return ½ [Σ ν h_te + σ² + σ² β_te² Σλ²/m]: Lemma A.1, with the Σλ² that its statement drops."""
    found = directions(cell.space)
    from_tasks = found.total(found.nu * found.lam * adapted_ratio(cell, found.lam))
    return (from_tasks + cell.sigma**2 * (1 + cell.beta_te**2 * found.trace_squared / cell.m)) / 2
