"""The built-in spectra, task covariances and targets, as functions of the index k = 1…d.

A new family is one function here and one file in conf/; a new parameter also gets its range in
settings.py. A function must be smooth in k, apart from a jump after k = s, because large sums
are integrated. A spectrum must not rise with k.
"""

from collections.abc import Callable

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.inputs import formula


def _logdecay(k: Floats, d: int, p: float) -> Floats:
    return 1 / (k * np.log1p(k) ** p)


def _polynomial(k: Floats, d: int, q: float) -> Floats:
    return k**-q


def _exponential(k: Floats, d: int, rate: float) -> Floats:
    return np.exp(-rate * k)


def _spiked(k: Floats, d: int, s: int) -> Floats:
    return np.where(k <= s, 1 / s, 1 / (d - s))


def _unit_trace(k: Floats, d: int) -> Floats:
    return np.full_like(k, 1 / d)


def _loggrowth(k: Floats, d: int, r: float) -> Floats:
    return np.log1p(k) ** r


def _formula(k: Floats, d: int, expr: str) -> Floats:
    return formula.evaluate(expr, {"k": k, "d": d}.__getitem__) + np.zeros_like(k)


FAMILIES: dict[str, dict[str, Callable[..., Floats]]] = {
    "spectrum": {
        "logdecay": _logdecay,
        "polynomial": _polynomial,
        "exponential": _exponential,
        "spiked": _spiked,
        "isotropic": _unit_trace,
        "formula": _formula,
    },
    "task_cov": {
        "isotropic": lambda k, d: np.ones_like(k),
        "loggrowth": _loggrowth,
        "polynomial": _polynomial,
        "zero": lambda k, d: np.zeros_like(k),
        "formula": _formula,
    },
    "target": {"polynomial": _polynomial, "formula": _formula},
}
