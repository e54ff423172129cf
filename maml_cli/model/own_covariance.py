"""Data that brings its own Σ: how its tasks spread, and what one gradient step on a test task does.

Such data has no sign symmetry, so E[PΣP] is a whole matrix. With P = I − βS on m samples,

    E[PΣP] = (I − βΣ) Σ (I − βΣ) + β² C/m          C = E[(xᵀΣx) xxᵀ] − Σ³

    excess risk of ω = ½ (ω − θ*)ᵀ E[PΣP] (ω − θ*)
    Bayes error      = ½ [tr(Σθ E[PΣP]) + σ² + σ² β² tr(Σ²)/m]
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.caching import remembered
from maml_cli.model.basis import basis_of, whole_task_covariance
from maml_cli.model.directions import listed
from maml_cli.model.space import Space

_BLOCK = 4096  # rows that are rotated at one time


def eigenvectors(space: Space) -> Floats:
    """Return those of Σ, one per row."""
    basis = basis_of(space)
    assert basis is not None and basis.vectors is not None
    return basis.vectors.T


def task_spread(space: Space) -> tuple[Floats, Floats | None]:
    """Return s and, unless it is the identity, A: θ − θ* is (s · a standard normal vector) @ A."""
    root, nu = whole_task_covariance(space), listed(space).nu
    if root is None:
        return np.sqrt(nu), eigenvectors(space) if np.ptp(nu) > 0 else None
    scale = np.full(space.d, np.sqrt(space.task_cov.get("scale", 1.0)))
    return (scale * root, None) if root.ndim == 1 else (scale, root)


def _rows(space: Space, axes: Floats | None) -> Iterator[Floats]:
    """Yield the population's rows in blocks, along some axes or as they are."""
    assert space.population
    rows = space.population.rows(on_sphere=True)
    for start in range(0, len(rows), _BLOCK):
        yield rows[start : start + _BLOCK] if axes is None else rows[start : start + _BLOCK] @ axes.T


@remembered(megabytes=200)
def _lengths(space: Space) -> Floats:
    """Return xᵀΣx for each row."""
    return np.concatenate([z**2 @ listed(space).lam for z in _rows(space, eigenvectors(space))])


@remembered(megabytes=1000)
def _fluctuation(space: Space) -> Floats:
    """Return C in the eigenbasis, for a population whose rows are all of it."""
    lam, fourth, count = listed(space).lam, np.zeros((space.d, space.d)), 0
    for z in _rows(space, eigenvectors(space)):
        z *= np.sqrt(z**2 @ lam)[:, None]
        fourth += z.T @ z
        count += len(z)
    return fourth / count - np.diag(lam**3)


@remembered(megabytes=1)
def _task_fluctuation(space: Space) -> tuple[float, float]:
    """Return tr(Σθ C) and its standard error. E[(xᵀΣx)(xᵀΣθx)] is two known means and a covariance over the rows."""
    assert space.population
    every, (spread, mixer) = listed(space), task_spread(space)
    mean = float(every.nu @ every.lam)
    by_task = np.concatenate([z**2 @ spread**2 for z in _rows(space, mixer)])
    products = (_lengths(space.spectrum_alone()) - every.trace_squared) * (by_task - mean)
    fourths = space.population.radial_factor * (every.trace_squared * mean + products)
    error = 0.0 if space.population.finite else fourths.std() / np.sqrt(len(fourths))
    return max(float(fourths.mean() - every.nu @ every.lam**3), 0.0), float(error)


@dataclass(frozen=True)
class OneTestStep:
    """One gradient step of size `beta` on `m` samples."""

    space: Space
    m: int
    beta: float

    @property
    def _kept(self) -> Floats:
        """The eigenvalues of (I − βΣ) Σ (I − βΣ)."""
        lam = listed(self.space).lam
        return lam * (1 - self.beta * lam) ** 2

    @np.errstate(all="ignore")
    def risks(self, errors: Floats) -> Floats:
        """Return the excess risk of each row, ω − θ*. Unless β = 0, the population must be `finite`."""
        along = errors @ eigenvectors(self.space).T
        risks = along**2 @ self._kept
        if self.beta:
            added = np.sum(along @ _fluctuation(self.space.spectrum_alone()) * along, axis=1)
            risks += self.beta**2 / self.m * np.maximum(added, 0)
        return risks / 2

    def bayes_error(self, sigma: float) -> tuple[float, float]:
        """Return it with its standard error, which is 0 unless the rows are only a sample."""
        every, weight = listed(self.space), self.beta**2 / self.m
        added, error = _task_fluctuation(self.space) if self.beta else (0.0, 0.0)
        from_labels = sigma**2 * (1 + weight * every.trace_squared)
        return float(every.nu @ self._kept + weight * added + from_labels) / 2, weight * error / 2
