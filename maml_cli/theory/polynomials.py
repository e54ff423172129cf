"""The moments of one task's meta-gradient for Gaussian data, as polynomials in x = β_tr λ.

With G a task's meta-Hessian, h = diag(E G), M_ij = E[G_ij²] and π the diagonal of the gradient
noise (Lemma B.8), each learner gives

    h_i/λ_i           = hessian(x_i)
    M_ij/(λ_i λ_j)    = 1{i=j} δ(x_i) + Σ_pq K_pq x_i^p x_j^q
    π_i/λ_i           = (M ν)_i/λ_i + σ² noise(x_i)

from e = 1/n₁, τ₂ = Σx² and τ₄ = Σx⁴, by Isserlis' theorem. docs/mathematics.md has the derivation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, localcontext
from math import comb

import numpy as np

from maml_cli.arrays import Floats

TERMS = 5
# Row p holds the coefficients of x^p in powers of x − 1.
_ABOUT_ONE = np.array([[comb(p, j) for j in range(TERMS)] for p in range(TERMS)], dtype=object)


@dataclass(frozen=True)
class Polynomials:
    """Coefficients in rising powers of x − centre. `excess` is δ − hessian²."""

    centre: int
    hessian: Floats
    excess: Floats
    coupling: Floats
    noise: Floats


def polynomials(first_order: bool, n1: int, n2: int, tau2: float, tau4: float, centre: int) -> Polynomials:
    """Return a learner's polynomials about x = 0 or x = 1.

    Their terms cancel near x = 1, and δ cancels against hessian² for large n₁ and n₂, so the
    coefficients are worked out in decimal and rounded last.
    """
    with localcontext(prec=100):
        learner = _first_order if first_order else _second_order
        hessian, delta, coupling, noise = learner(1 / Decimal(n1), 1 / Decimal(n2), Decimal(tau2), Decimal(tau4))
        excess = delta - np.convolve(hessian, hessian)[:TERMS]
        if centre:
            hessian, excess, noise = hessian @ _ABOUT_ONE, excess @ _ABOUT_ONE, noise @ _ABOUT_ONE
            coupling = _ABOUT_ONE.T @ coupling @ _ABOUT_ONE
    return Polynomials(centre, *(part.astype(float) for part in (hessian, excess, coupling, noise)))


def _polynomial(*coefficients: Decimal | int) -> np.ndarray:
    return np.array([*coefficients, *[0] * (TERMS - len(coefficients))], dtype=object)


def _matrix(entries: Mapping[tuple[int, int], Decimal | int], symmetric: bool = True) -> np.ndarray:
    matrix = np.zeros((TERMS, TERMS), dtype=object)
    for (p, q), entry in entries.items():
        matrix[p, q] = entry
        if symmetric:
            matrix[q, p] = entry
    return matrix


def _second_order(e: Decimal, f: Decimal, t2: Decimal, t4: Decimal) -> tuple[np.ndarray, ...]:
    """MAML. With Q = (I − βS) Σ (I − βS), parts 1 come from E[Q A Q] and parts 2 from E[tr(QA) Q].

    The outer samples mix them with the weights 1 + f and f, where f = 1/n₂.
    """
    e2, e3 = e**2, e**3
    hessian = _polynomial(1 + e * t2, -2, 1 + e)
    delta1 = _polynomial(
        1 + 2 * e * t2 + e2 * (t2**2 + t4) + e3 * (t2**2 + 3 * t4),
        -4 * (1 + e * (1 + e) * t2),
        2 * (3 + 3 * e + e * (1 + 3 * e + 4 * e2) * t2),
        -4 * (1 + 3 * e + 4 * e2),
        1 + 6 * e + 21 * e2 + 20 * e3,
    )
    delta2 = _polynomial(
        2 * e2 * (t4 + e * (t2**2 + t4)),
        -8 * e2 * t2,
        8 * e * (1 + e * (1 + e) * t2),
        -16 * e * (1 + e),
        4 * e * (2 + 5 * e + 5 * e2),
    )
    coupling1 = _matrix(
        {
            (0, 0): e2 * (t4 + e * (t2**2 + t4)),
            (0, 1): -2 * e2 * t2,
            (0, 2): e * (1 + 2 * e * (1 + e) * t2),
            (0, 3): -2 * e * (1 + e),
            (0, 4): e * (1 + 3 * e + 4 * e2),
            (1, 1): 2 * e,
            (1, 2): -2 * e * (1 + e),
            (2, 2): 2 * e * (1 + e) ** 2,
        }
    )
    coupling2 = _matrix(
        {
            (0, 0): (1 + e * t2) ** 2 + 2 * e3 * t4,
            (0, 1): -2 * (1 + e * t2),
            (0, 2): 1 + e + e * (1 + e + 2 * e2) * t2,
            (0, 3): -4 * e2,
            (0, 4): 4 * e2 * (1 + e),
            (1, 1): 4,
            (1, 2): -2 * (1 + e),
            (2, 2): (1 + e) * (1 + e + 2 * e2),
        }
    )
    noise1 = _polynomial(
        e * t4 + e2 * (t2**2 + t4), -2 * e * t2, 1 + 2 * e * (1 + e) * t2, -2 * (1 + e), 1 + 3 * e + 4 * e2
    )
    noise2 = _polynomial(t2 + e * t2**2 + 2 * e2 * t4, -2 * t2, (1 + e + 2 * e2) * t2, -4 * e, 4 * e * (1 + e))
    return (
        hessian,
        (1 + f) * delta1 + f * delta2,
        (1 + f) * coupling1 + f * coupling2,
        f * hessian + e * ((1 + f) * noise1 + f * noise2),
    )


def _first_order(e: Decimal, f: Decimal, t2: Decimal, t4: Decimal) -> tuple[np.ndarray, ...]:
    """First-order MAML, whose G = S_out (I − βS) is not symmetric."""
    coupling = {(0, 0): f * (1 + e * t2), (0, 1): -2 * f, (0, 2): f * (1 + e), (2, 0): (1 + f) * e}
    return (
        _polynomial(1, -1),
        (1 + f) * _polynomial(1, -2, 1 + e),
        _matrix(coupling, symmetric=False),
        _polynomial(f * (1 + e * t2), 0, (1 + f) * e),
    )
