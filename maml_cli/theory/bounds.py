"""Theorems B.3 and C.1 of Huang, Liang and Huang (2022)."""

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.model.cell import Cell
from maml_cli.model.directions import crossings, directions, is_integrated
from maml_cli.model.quadrature import KEPT
from maml_cli.theory.constants import Constants
from maml_cli.theory.moments import Moments, adapted_ratio, moments

LOWER_BOUND_AFTER = 10  # Theorem C.1 needs more steps than this
_BLOCK = 2**15


def meta_weights(cell: Cell, at: Moments, steps: Ints) -> tuple[Floats, Floats]:
    """Return y = αTh and Ξ = min(y, 1)² h_te/(T h) (eq. 21), by step and direction."""
    t = steps[:, None].astype(float)
    y = cell.alpha * t * at.h
    return y, np.minimum(y, 1) ** 2 * (adapted_ratio(cell, at.directions.lam) / at.h_ratio) / t


def _sums(cell: Cell, at: Moments, steps: Ints) -> Floats:
    """Return, a row each: #{y ≥ 1}, ΣΞ over the head and the tail, B₀, Σ fade λ w² and Σ fade h w²."""
    found = at.directions
    y, weights = meta_weights(cell, at, steps)
    head, fade = y >= 1, 1 / np.maximum(y, 1)
    signal = found.multiplicity * found.lam * found.w**2
    return np.stack(
        [
            np.rint(head @ found.multiplicity),
            (weights * head) @ found.multiplicity,
            (weights * ~head) @ found.multiplicity,
            fade**2 @ (signal * adapted_ratio(cell, found.lam)),
            fade @ signal,
            fade @ (signal * at.h_ratio),
        ]
    )


def _cut_at_crossings(cell: Cell, at: Moments, step: int) -> Moments:
    """Return the moments on nodes that respect the kinks where y crosses 1."""
    cuts = crossings(cell.space, at.directions.k, lambda lam: cell.alpha * step * at.h_at(lam) >= 1)
    cuts = [cut for cut in cuts if cut > KEPT - 10 and cut != cell.spectrum.get("s")]
    return at.on(directions(cell.space, (*at.cuts, *cuts))) if cuts else at


def bounds(cell: Cell, constants: Constants | None, steps: Ints) -> dict[str, Floats]:
    """Return the bounds' columns at each step. A bound whose conditions fail is nan.

    With fade = 1/max(y, 1), B₀ = Σ fade² h_te w² and gap = 1 − α/alpha_max:

        bias_bound     = 2 B₀
        variance_bound = (2/gap) ΣΞ (f + 2c Σ fade λ w²)
        lower_bound    = B₀/100 + (ΣΞ/n₂) (g/100 + Σ fade h w²/(1000 b))      corrected, for b tasks a step
                       = B₀/100 + ΣΞ/(n₂ gap) (g/100 + Σ fade λ w²/1000)      as printed
    """
    at = moments(cell)
    if is_integrated(cell.space):
        parts = [_sums(cell, _cut_at_crossings(cell, at, int(step)), step[None]) for step in steps]
    else:
        size = max(1, _BLOCK // cell.d)
        parts = [_sums(cell, at, steps[i : i + size]) for i in range(0, len(steps), size)]
    count, head, tail, bias, faded_lam, faded_h = np.concatenate(parts, axis=1)
    columns = {"effective_dim": count, "weight_head": head, "weight_tail": tail}
    if constants is None or cell.alpha >= constants.alpha_max:
        return columns

    weight, gap = head + tail, 1 - cell.alpha / constants.alpha_max
    variance = 2 / gap * weight * (constants.f + 2 * constants.c * faded_lam)
    if cell.bounds == "tight":
        noise = constants.g / 100 + faded_h / (1000 * cell.meta_batch)
    else:
        noise = (constants.g / 100 + faded_lam / 1000) / gap
    return columns | {
        "bias_bound": 2 * bias,
        "variance_bound": variance,
        "upper_bound": 2 * bias + variance,
        "lower_bound": np.where(steps > LOWER_BOUND_AFTER, bias / 100 + weight / cell.n2 * noise, np.nan),
    }
