"""The largest eigenvalue of a diagonal matrix plus a non-negative one of low rank, in O(d)."""

import numpy as np

from maml_cli.arrays import Floats


def largest_eigenvalue(diagonal: Floats, left: Floats, coupling: Floats, right: Floats, near: float = 0.0) -> float:
    """Return the largest eigenvalue of diag(diagonal) + leftᵀ coupling right.

    It is max(diagonal) + t for the t at which (t + gaps)⁻¹ times the low-rank part has spectral
    radius 1. The radius falls with t and its inverse is nearly linear, so false position is quick.
    Where the answer is very `near` a given value, one secant step finds how far off that is, to a few digits.
    """
    top = float(diagonal.max())
    gaps = top - diagonal

    def miss(t: float) -> float:
        radius = np.linalg.eigvals(coupling @ ((right / (t + gaps)) @ left.T)).real.max()
        return 1 / max(radius, 1e-300) - 1

    if near and (t := near - top) > 0:
        at = miss(t)
        if abs(step := 1e-4 * np.divide(at, at - miss(1.0001 * t))) < 0.01:
            return near + float(step) * t
    high = 2 * float(((coupling @ right.sum(axis=1)) @ left - gaps).max())  # twice the row-sum bound
    low, side = high * 1e-60, 0
    if high <= 0 or (at_low := miss(low)) >= 0:
        return top
    at_high = miss(high)
    for _ in range(300):
        t = (low * at_high - high * at_low) / (at_high - at_low)
        if abs(side) > 3 or not low < t < high:  # stalled, or too many scales apart to interpolate
            t, side = np.sqrt(low) * np.sqrt(high), 0
        at = miss(t)
        if abs(at) < 1e-15 or high - low < 1e-15 * high:
            break
        shrink = 1 - at / (at_low if at < 0 else at_high)  # Anderson and Björck's, for the end that stays
        shrink = shrink if shrink > 0 else 0.5
        if at < 0:
            low, at_low, at_high, side = t, at, at_high * shrink, min(side, 0) - 1
        else:
            high, at_high, at_low, side = t, at, at_low * shrink, max(side, 0) + 1
    return top + float(t)
