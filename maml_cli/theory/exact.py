"""The exact bias and variance at any step, by whichever method is valid there."""

from dataclasses import astuple
from functools import cached_property

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.model.cell import Cell
from maml_cli.model.directions import Directions
from maml_cli.theory import recursion
from maml_cli.theory.contour import FIRST_STEP, Contour
from maml_cli.theory.moments import adapted_ratio, moments
from maml_cli.theory.stopping import first_crossing, first_crossing_by_parity

TOLERANCE = 1e-8  # a value whose estimated relative error is larger is not known
_MOST_RECURSION = 2 * 10**9  # steps times directions, where the contour fails
_BLOCK = 2**16


class ExactRisk:
    """The expected excess risk ½ Σ h_te E(ω − θ*)² of a cell's average or last iterate.

    The bias is the risk of the iterate's mean, and the variance is the rest. An overflow is inf.
    nan marks a value that no method here can give to TOLERANCE. Call with NumPy's warnings off.
    """

    def __init__(self, cell: Cell) -> None:
        self._alpha, self._last, self._horizon = cell.alpha, cell.iterate == "last", cell.T
        self._moments = moments(cell)
        found = self._moments.directions
        self._kept = found.significant
        if not self._kept.all():
            self._moments = self._moments.on(Directions(*(part[self._kept] for part in astuple(found))))
        found = self._moments.directions
        self._h_te = found.lam * adapted_ratio(cell, found.lam)
        self._still = not (self._moments.noise_ratio.any() or (found.lam * found.w).any())
        self._fastest_rate = cell.alpha * float(self._moments.h.max())
        self._stepped = np.empty(0)

    def at(self, steps: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the bias, the variance and the risk at rising steps."""
        size = max(1, _BLOCK // len(self._h_te))
        bias = np.concatenate([self._biases(steps[i : i + size]).sum(axis=1) for i in range(0, len(steps), size)])
        variance, error = self._variances(steps)
        risk = bias + np.where(np.isinf(bias), 0, variance)
        variance[error > TOLERANCE * variance], risk[error > TOLERANCE * risk] = np.nan, np.nan
        on_the_edge = self._on_the_edge(steps)
        for values in (bias, variance, risk):
            values[on_the_edge & np.isfinite(values)] = np.nan
        return bias, variance, risk

    def first_below(self, level: float) -> int | None:
        """Return the first step up to T whose risk is at most `level`, or None."""

        def risk(steps: Ints) -> Floats:
            return self.at(steps)[2]

        if self._fastest_rate > 1:  # a negative ρ makes the risk alternate
            return first_crossing_by_parity(risk, level, self._horizon)
        return first_crossing(risk, level, 1, self._horizon)

    def _on_the_edge(self, steps: Ints) -> np.ndarray:
        """Say where a run is so long, and so near the stability limit, that α's last bit decides the digits."""
        sensitivity = TOLERANCE / np.finfo(float).eps
        long = steps * self._fastest_rate > sensitivity
        return long & (long.any() and abs(self._moments.alpha_stable / self._alpha - 1) * sensitivity < 10)

    def by_direction(self) -> tuple[Floats, Floats]:
        """Return each direction's part of the bias and of the variance at T."""
        steps, parts = np.array([self._horizon]), np.zeros((2, len(self._kept)))
        parts[0, self._kept] = self._biases(steps)[0]
        if np.isnan(self.at(steps)[1][0]):
            parts[1] = np.nan
        elif self._horizon <= len(self._stepped):
            parts[1, self._kept] = self._recursion(self._horizon)[1]
        elif not self._still:
            parts[1, self._kept] = self._contour.by_direction(self._horizon)
        return parts[0], parts[1]

    @cached_property
    def _log_rho(self) -> Floats:
        """ln |1 − αh|, accurate for αh near 0 and near 2."""
        rate = self._alpha * self._moments.h
        return np.log1p(np.where(rate < 1, -rate, rate - 2))

    def _biases(self, steps: Ints) -> Floats:
        """Return ½ h_te (mean error)², by step and direction. The mean's factor is ρᵗ or (1 − ρᵗ)/(αht)."""
        found, rate, t = self._moments.directions, self._alpha * self._moments.h, steps[:, None].astype(float)
        if self._last:
            factor = np.exp(t * self._log_rho)
        else:
            change = np.expm1(t * self._log_rho)
            if rate.max() > 1:
                change = np.where((rate > 1) & (t % 2 == 1), -2 - change, change)
            factor = change / (t * rate)
            factor[:, np.abs(rate) < 1e-100] = 1.0
        weight = found.multiplicity * self._h_te * found.w**2 / 2
        factor[:, weight == 0] = 0.0
        return weight * factor * factor

    def _variances(self, steps: Ints) -> tuple[Floats, Floats]:
        values, errors = np.zeros(len(steps)), np.zeros(len(steps))
        if self._still:
            return values, errors
        stepped = steps <= FIRST_STEP
        if not stepped.all():
            values[~stepped], errors[~stepped] = self._contour.variances(steps[~stepped])
            errors[np.isnan(values + errors)] = np.inf
            affordable = steps <= _MOST_RECURSION // max(len(self._h_te), 200)
            stepped |= ~(errors <= TOLERANCE * values) & affordable
        if stepped.any():
            if steps[stepped][-1] > len(self._stepped):
                self._stepped = self._recursion(int(steps[stepped][-1]))[0]
            values[stepped], errors[stepped] = self._stepped[steps[stepped] - 1], 0.0
        return values, errors

    def _recursion(self, horizon: int) -> tuple[Floats, Floats]:
        totals, parts = recursion.variances(self._moments, self._alpha, self._h_te, horizon, self._last)
        return np.where(np.isfinite(totals), totals, np.inf), np.where(np.isfinite(parts), parts, np.inf)

    @cached_property
    def _contour(self) -> Contour:
        return Contour(self._moments, self._alpha, self._h_te, self._last)
