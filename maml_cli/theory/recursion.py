"""The exact variance by stepping through time, in O(d) per step."""

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.compiling import kernel
from maml_cli.theory.moments import Moments


def variances(moments: Moments, alpha: float, h_te: Floats, horizon: int, last: bool) -> tuple[Floats, Floats]:
    """Return the variance at steps 1…horizon, and each direction's part of the final one.

    With ρ = 1 − αh, start from μ = w and v = s = q = 0, and repeat

        q += 2ρs + v;   s = ρs + v;   v = (1 − 2αh) v + α² (M(v + μ²) − h²μ² + π);   μ = ρμ

    The variance is Σ h_te q/(2T²) for the average of ω_0 … ω_{T−1}, and ½ Σ h_te v for the `last` ω_T.
    """
    found, count = moments.directions, len(h_te)
    weight = found.multiplicity * h_te / 2
    fixed = np.stack(
        [
            1 - alpha * moments.h,
            (alpha * found.lam) ** 2 * moments.excess,
            alpha**2 * found.lam * moments.noise_ratio,
            alpha**2 * found.lam,
            found.multiplicity * found.lam,
            moments.powers[1],
            weight,
        ]
    )
    state = np.zeros((4, count))
    state[0] = found.w**2
    totals = np.empty((2, horizon))
    kernel(_step_through)(fixed, moments.coupling, moments.powers @ (fixed[4] * state[0]), state, totals)
    if last:
        return totals[1], weight * state[1]
    return totals[0] / np.arange(1.0, horizon + 1) ** 2, weight * state[3] / horizon**2


def _step_through(fixed: Floats, coupling: Floats, sums: Floats, state: Floats, totals: Floats) -> None:
    """`sums[p]` is Σ λ t^p (v + μ²), through which M's rank-five part acts."""
    rho, excess, noise, left, right, t, weight = fixed[0], fixed[1], fixed[2], fixed[3], fixed[4], fixed[5], fixed[6]
    squares, v, s, q = state[0], state[1], state[2], state[3]
    for step in range(totals.shape[1]):
        c0 = c1 = c2 = c3 = c4 = 0.0
        for p in range(5):
            c0 += coupling[0, p] * sums[p]
            c1 += coupling[1, p] * sums[p]
            c2 += coupling[2, p] * sums[p]
            c3 += coupling[3, p] * sums[p]
            c4 += coupling[4, p] * sums[p]
        s0 = s1 = s2 = s3 = s4 = averaged = final = 0.0
        for i in range(len(v)):
            r, x, old, carried, square = rho[i], t[i], v[i], rho[i] * s[i], squares[i]
            summed = q[i] + 2 * carried + old
            coupled = c0 + x * (c1 + x * (c2 + x * (c3 + x * c4)))
            new = r * r * old + excess[i] * (old + square) + left[i] * coupled + noise[i]
            square = r * r * square if square > 1e-290 else 0.0  # subnormal numbers are slow
            q[i], s[i], v[i], squares[i] = summed, carried + old, new, square
            averaged += weight[i] * summed
            final += weight[i] * new
            term = right[i] * (new + square)
            s0 += term
            s1 += term * x
            s2 += term * x * x
            s3 += term * x * x * x
            s4 += term * x * x * x * x
        sums[0], sums[1], sums[2], sums[3], sums[4] = s0, s1, s2, s3, s4
        totals[0, step], totals[1, step] = averaged, final
