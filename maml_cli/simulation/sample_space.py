"""Runs any learner with ridge on vectors of n numbers in place of d, where a task has few samples.

A learner only scales u and adds multiples of the samples to it. So, with A the task's n rows, each vector that it
makes is ΛAᵀc + t·u₀, and can be held as [c, t]. Its residuals are then AΛAᵀc + t·Au₀ + noise·z. The Gram matrix
AΛAᵀ is the same for every rate, and each rate reads the rows only twice: for Au₀, and to turn c back.
"""

from typing import NamedTuple

from maml_cli.arrays import Floats
from maml_cli.compiling import called, inlined, keep_apart
from maml_cli.simulation.adaptations import Adaptation
from maml_cli.simulation.batches import TaskShape
from maml_cli.simulation.learners import Learner, meta_gradient
from maml_cli.simulation.tasks import Task
from maml_cli.simulation.vectors import add, add_rows, assign, clear, dot, dots, in_fours, padded, project, zeros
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


class FactoredRidge(NamedTuple):
    """φ − ω = −Xᵀ (I + βK)⁻¹ β (Xω − y)/n, by Cholesky's I + βK = UᵀD⁻¹U, where D is the diagonal of U."""

    upper: Floats  # U above its diagonal, and zeros
    inverses: Floats  # 1/D
    work: Floats

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _solve(self, task.inner, u, view.beta, sigma, 1.0)  # type: ignore[arg-type]

    def displace(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _solve(self, task.inner, u, view.beta, sigma, 0.0)  # type: ignore[arg-type]


@inlined
def _factor(ridge: FactoredRidge, data: Samples, beta: float) -> None:
    upper, n = ridge.upper, len(data.table)
    for j in range(n):
        row, gram = upper[j], data.table[j, data.first :]
        assign(row[:n], beta / n, gram)
        for k in range(j):
            ridge.work[k] = -upper[k, j] * ridge.inverses[k]
        add_rows(row, ridge.work, upper[:j])
        ridge.inverses[j] = 1 / (1 + max(row[j], 0.0))  # no pivot is below 1, but for rounding
        for i in range(len(row)):
            row[i] = row[i] if i > j else 0.0


@called
def _solve(ridge: FactoredRidge, data: Samples, u: Floats, beta: float, sigma: float, keep: float) -> None:
    keep_apart()
    _find_residuals(data, u, -sigma)
    loads, solution, n = data.loads, ridge.work, len(data.table)
    for j in range(n):
        add(loads, -loads[j] * ridge.inverses[j], ridge.upper[j])
    clear(solution)
    for j in range(n - 1, -1, -1):
        solution[j] = (loads[j] - dot(ridge.upper[j], solution)) * ridge.inverses[j]
    assign(loads, 1.0, solution)
    _add_samples(data, u, keep, -beta / n)


class InSampleSpace(NamedTuple):
    """A learner that works on [c, t]. It takes the place of the learner that it holds, and brings its own ridge."""

    learner: Learner
    ridge: FactoredRidge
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
        u[d] = 0.0
        project(self.along, rows[: self.samples], u)
        for j in range(self.samples):
            table[j, _TIMES] = self.along[j]
        clear(small)
        small[_TIMES] = 1.0
        _factor(self.ridge, self.inner, view.beta)
        in_samples = Task(None, self.inner, self.outer, None, 0)  # type: ignore[arg-type]
        meta_gradient(self.learner, self.ridge, in_samples, small, view)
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


def in_sample_space(learner: Learner, shape: TaskShape) -> InSampleSpace:
    n, width = shape.samples, padded(in_fours(shape.samples) + 1)
    table, first, inner_width = zeros(in_fours(n), width), n - shape.inner, padded(shape.inner - 1)
    ridge = FactoredRidge(zeros(shape.inner, inner_width), zeros(shape.inner), zeros(inner_width))
    inner = Samples(first, table[first:n], zeros(inner_width))
    outer = Samples(0, table[: shape.outer], zeros(shape.outer))
    return InSampleSpace(learner, ridge, n, table, inner, outer, zeros(width), zeros(n), zeros(4, padded(shape.d)))
