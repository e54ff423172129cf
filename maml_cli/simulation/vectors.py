"""Aligned storage and the vector loops that the kernels share."""

import math
from collections.abc import Iterable

import numpy as np

from maml_cli.arrays import Floats, Ints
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


def ints(values: Iterable[int]) -> Ints:
    return np.array(list(values), dtype=np.int64)


def in_fours(count: int) -> int:
    """Round up to the blocks that `add_product` and `dots` work in."""
    return -(-count // 4) * 4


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


@called
def add_product(out: Floats, factors: Floats, rows: Floats) -> None:
    """out ← out + factors @ rows, for four rows of `out`. Sixteen factors at a time stay in registers."""
    keep_apart()
    p, q, r, s = out[0], out[1], out[2], out[3]
    for k in range(0, len(rows), 4):
        a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        pa, pb, pc, pd = _four(factors[0], k)
        qa, qb, qc, qd = _four(factors[1], k)
        ra, rb, rc, rd = _four(factors[2], k)
        sa, sb, sc, sd = _four(factors[3], k)
        for i in range(len(p)):
            ai, bi, ci, di = a[i], b[i], c[i], d[i]
            p[i] += pa * ai + pb * bi + pc * ci + pd * di
            q[i] += qa * ai + qb * bi + qc * ci + qd * di
            r[i] += ra * ai + rb * bi + rc * ci + rd * di
            s[i] += sa * ai + sb * bi + sc * ci + sd * di


@inlined
def _four(values: Floats, start: int) -> tuple[float, float, float, float]:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@called
def dots(out: Floats, left: Floats, right: Floats, start: int) -> None:
    """out[j, k] ← left[j, start:] · right[k, start:], for four rows of `left`. Sixteen sums stay in registers."""
    keep_apart()
    p, q, r, s = left[0][start:], left[1][start:], left[2][start:], left[3][start:]
    for k in range(0, len(right), 4):
        a, b, c, d = right[k][start:], right[k + 1][start:], right[k + 2][start:], right[k + 3][start:]
        pa = pb = pc = pd = qa = qb = qc = qd = ra = rb = rc = rd = sa = sb = sc = sd = 0.0
        for i in range(len(p)):
            pa, pb, pc, pd = pa + p[i] * a[i], pb + p[i] * b[i], pc + p[i] * c[i], pd + p[i] * d[i]
            qa, qb, qc, qd = qa + q[i] * a[i], qb + q[i] * b[i], qc + q[i] * c[i], qd + q[i] * d[i]
            ra, rb, rc, rd = ra + r[i] * a[i], rb + r[i] * b[i], rc + r[i] * c[i], rd + r[i] * d[i]
            sa, sb, sc, sd = sa + s[i] * a[i], sb + s[i] * b[i], sc + s[i] * c[i], sd + s[i] * d[i]
        out[0, k], out[0, k + 1], out[0, k + 2], out[0, k + 3] = pa, pb, pc, pd
        out[1, k], out[1, k + 1], out[1, k + 2], out[1, k + 3] = qa, qb, qc, qd
        out[2, k], out[2, k + 1], out[2, k + 2], out[2, k + 3] = ra, rb, rc, rd
        out[3, k], out[3, k + 1], out[3, k + 2], out[3, k + 3] = sa, sb, sc, sd
