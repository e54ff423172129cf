"""Runs any learner with ridge or a smooth formula on vectors of n numbers in place of d, where a task has few samples.

A learner only scales u and adds multiples of the samples to it. So, with A the task's n rows, each vector that it
makes is ΛAᵀc + t·u₀, and can be held as [c, t]. Its residuals are then AΛAᵀc + t·Au₀ + noise·z. The Gram matrix
AΛAᵀ is the same for every rate, and each rate reads the rows only twice: for Au₀, and to turn c back.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints, zeros
from maml_cli.compiling import called, inlined, keep_apart
from maml_cli.model.cell import Cell
from maml_cli.simulation.adaptations import Adaptation
from maml_cli.simulation.batches import TaskShape
from maml_cli.simulation.lanes import LANES, load, multiply_add, spread, store
from maml_cli.simulation.learners import Learner, meta_gradient
from maml_cli.simulation.series import MOST_TERMS, RANGES, series_of
from maml_cli.simulation.tasks import Task
from maml_cli.simulation.vectors import add, add_rows, assign, clear, combine, dots, in_fours, padded, project
from maml_cli.simulation.views import View

_TIMES, _NOISE = -2, -1  # the places of t and of the label noise, in a vector and in a row of `table`


class Samples(NamedTuple):
    """Some of a task's samples, from `first` on, as data. A row of `table` is [a row of AΛAᵀ, a·u₀, z]."""

    first: int
    table: Floats
    loads: Floats

    def product(self, u: Floats, noise: float, keep: float, factor: float, scale: Floats) -> None:
        _find_residuals(self, u, noise)
        _add_samples(self, u, keep, factor / len(self.table))


@inlined
def _find_residuals(data: Samples, u: Floats, noise: float) -> None:
    u[_NOISE] = noise
    clear(data.loads)
    project(data.loads, data.table, u)


@inlined
def _add_samples(data: Samples, u: Floats, keep: float, factor: float) -> None:
    assign(u, keep, u)
    add(u[data.first : data.first + len(data.table)], factor, data.loads)


class Polynomial(NamedTuple):
    """φ − ω = −Xᵀ q(K) (Xω − y)/n, with q(K) by its series (series.py) and Clenshaw's recurrence."""

    tops: Floats  # by view and range
    terms: Ints
    coefficients: Floats
    k: Floats  # row after row
    k_norm: Floats  # a bound on its eigenvalues
    work: Floats

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _apply_series(self, task.inner, u, view.number, sigma, 1.0)  # type: ignore[arg-type]

    def displace(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _apply_series(self, task.inner, u, view.number, sigma, 0.0)  # type: ignore[arg-type]


@inlined
def _take_k(polynomial: Polynomial, data: Samples) -> None:
    """Copy K out of the table. Its eigenvalues pass neither its Frobenius norm nor its largest row sum."""
    n, width, squares, row_sum = len(data.table), len(data.loads), 0.0, 0.0
    for j in range(n):
        row, sizes = polynomial.k[j * width : (j + 1) * width], 0.0
        assign(row[:n], 1 / n, data.table[j, data.first :])
        for i in range(len(row)):
            squares += row[i] * row[i]
            sizes += abs(row[i])
        row_sum = max(row_sum, sizes)
    polynomial.k_norm[0] = min(math.sqrt(squares), row_sum)


@called
def _apply_series(polynomial: Polynomial, data: Samples, u: Floats, view: int, sigma: float, keep: float) -> None:
    keep_apart()
    _find_residuals(data, u, -sigma)
    tops, level = polynomial.tops[view], 0
    while level + 1 < len(tops) and tops[level + 1] >= polynomial.k_norm[0]:
        level += 1
    coefficients, stretch = polynomial.coefficients[view, level], spread(4 / tops[level])
    residuals, newer, older, image = data.loads, polynomial.work[0], polynomial.work[1], polynomial.work[2]
    clear(newer)
    clear(older)
    for term in range(polynomial.terms[view, level] - 1, -1, -1):  # b ← c r + 2 (2K/top − I) b' − b'', halved at last
        combine(image, newer, polynomial.k)
        share = spread(1.0 if term else 0.5)
        for i in range(0, len(image), LANES):
            doubled = multiply_add(spread(-2.0), load(newer, i), multiply_add(stretch, load(image, i), spread(0.0)))
            rest = multiply_add(spread(coefficients[term]), load(residuals, i), spread(0.0))
            store(older, i, multiply_add(share, doubled, multiply_add(spread(-1.0), load(older, i), rest)))
        newer, older = older, newer
    assign(residuals, 1.0 if polynomial.k_norm[0] <= tops[0] else math.nan, newer)
    _add_samples(data, u, keep, -1 / len(data.table))


class InSampleSpace(NamedTuple):
    """A learner that works on [c, t]. It takes the place of the learner that it holds, and brings its adaptation."""

    learner: Learner
    polynomial: Polynomial
    samples: int
    table: Floats
    inner: Samples
    outer: Samples
    small: Floats  # [c, t, noise]
    along: Floats
    scaled: Floats  # four rows of AΛ

    def meta_gradient(self, adaptation: Adaptation, task: Task, u: Floats, view: View) -> None:
        rows: Floats = task.rows  # type: ignore[assignment]
        table, small, d = self.table, self.small, task.inner.d
        if view.new_space:
            _fill_table(self, rows, view.lam, d)
            _take_k(self.polynomial, self.inner)
        u[d] = 0.0
        project(self.along, rows[: self.samples], u)
        for j in range(self.samples):
            table[j, _TIMES] = self.along[j]
        clear(small)
        small[_TIMES] = 1.0
        in_samples = Task(None, self.inner, self.outer, None, 0)  # type: ignore[arg-type]
        meta_gradient(self.learner, self.polynomial, in_samples, small, view)
        image = self.scaled[0]
        clear(image)
        add_rows(image, small, rows[: self.samples])
        for i in range(len(u)):
            u[i] = small[_TIMES] * u[i] + view.lam[i] * image[i]


@inlined
def _fill_table(space: InSampleSpace, rows: Floats, lam: Floats, d: int) -> None:
    table = space.table
    for j in range(0, len(rows), 4):
        for k in range(4):
            scaled, row = space.scaled[k], rows[j + k]
            for i in range(len(lam)):
                scaled[i] = lam[i] * row[i]
        dots(table[j : j + 4], space.scaled, rows[: j + 4], 0)
    for j in range(len(rows)):
        table[j, _NOISE] = rows[j, d]
        for k in range(j):
            table[k, j] = table[j, k]


def in_sample_space(learner: Learner, shape: TaskShape, cells: Sequence[Cell]) -> InSampleSpace:
    """`cells` has one for each view."""
    n, width = shape.samples, padded(in_fours(shape.samples) + 1)
    table, first, inner_width = zeros(in_fours(n), width), n - shape.inner, padded(shape.inner - 1)
    tops, terms = np.zeros((len(cells), RANGES)), np.zeros((len(cells), RANGES), dtype=np.int64)
    coefficients = np.zeros((len(cells), RANGES, MOST_TERMS))
    for view, series in enumerate(map(series_of, cells)):
        assert series is not None
        tops[view], terms[view] = series.tops, list(map(len, series.coefficients))
        for row, own in zip(coefficients[view], series.coefficients, strict=True):
            row[: len(own)] = own
    room = zeros(inner_width**2), zeros(1), zeros(3, inner_width)
    inner = Samples(first, table[first:n], zeros(inner_width))
    outer = Samples(0, table[: shape.outer], zeros(shape.outer))
    polynomial = Polynomial(tops, terms, coefficients, *room)
    return InSampleSpace(learner, polynomial, n, table, inner, outer, zeros(width), zeros(n), zeros(4, padded(shape.d)))
