"""Aligned storage and the vector loops that the kernels share."""

import math

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.compiling import called, inlined, keep_apart

_LINE = 8  # float64s in a cache line
# Compiled loops take a scalar path, which sums in another order, when two arrays lie close
# together. A gap around each array keeps the allocator from changing a digit.
_GAP = 128


def padded(d: int) -> int:
    """Return the stored length of a vector: d coordinates, one for the label noise, and zeros."""
    unit = _LINE if d < 256 else 4 * _LINE  # long loops take four lines a turn, and a remainder costs more
    return -(-(d + 1) // unit) * unit


def zeros(*shape: int) -> Floats:
    """Return zeros that start on a cache line."""
    size = math.prod(shape)
    store = np.zeros(size + 2 * _GAP)
    start = _GAP - store.ctypes.data // 8 % _LINE
    return store[start : start + size].reshape(shape)


@inlined
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def assign(out: Floats, factor: float, a: Floats) -> None:
    """out ← factor · a"""
    for i in range(len(out)):
        out[i] = factor * a[i]


@inlined
def add(out: Floats, factor: float, a: Floats) -> None:
    """out ← out + factor · a"""
    for i in range(len(out)):
        out[i] += factor * a[i]


@inlined
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@called
def add_rows(out: Floats, factors: Floats, rows: Floats) -> None:
    """out ← out + Σ_j factors[j] · rows[j], four rows to a pass."""
    keep_apart()
    whole = len(rows) // 4 * 4
    for j in range(0, whole, 4):
        a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        fa, fb, fc, fd = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(len(out)):
            out[i] += fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i]
    for j in range(whole, len(rows)):
        add(out, factors[j], rows[j])


@called
def project(out: Floats, rows: Floats, u: Floats) -> float:
    """out[j] ← rows[j] · u, four rows to a pass. Return the sum of their squares."""
    keep_apart()
    whole = len(rows) // 4 * 4
    for j in range(0, whole, 4):
        a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        au = bu = cu = du = 0.0
        for i in range(len(u)):
            au += a[i] * u[i]
            bu += b[i] * u[i]
            cu += c[i] * u[i]
            du += d[i] * u[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = au, bu, cu, du
    for j in range(whole, len(rows)):
        out[j] = dot(rows[j], u)
    return dot(out[: len(rows)], out)
