"""The adaptations of model/learners.py, each written over a task's inner data.

They work in place on u = √λ (ω − θ), and `sigma` is the noise in the labels. Each offers

    adapt(adaptation, task, u, view, sigma)       u ← √λ (φ − θ); with sigma = 0 this applies P alone
    displace(adaptation, task, u, view, sigma)    u ← √λ (φ − ω), without the cancellation of a subtraction
"""

import math
from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints, zeros
from maml_cli.compiling import inlined, method
from maml_cli.model import learners
from maml_cli.simulation.batches import TaskShape
from maml_cli.simulation.data import Data, Rows, neglect, product
from maml_cli.simulation.tasks import ExplicitTasks, Task
from maml_cli.simulation.vectors import add, add_rows, assign, clear, padded, project
from maml_cli.simulation.views import View, Views

adapt, displace = method("adapt"), method("displace")

_ROUNDING = 1e-14


class GradientSteps(NamedTuple):
    """φ ← φ − β ∇ℓ(φ), `steps` times from φ = ω."""

    steps: int
    work: Floats

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        for _ in range(self.steps):
            product(task.inner, u, -sigma, 1.0, -view.beta, view.lam)

    def displace(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        origin, move = self.work[0], self.work[1]
        assign(origin, 1.0, u)
        clear(u)
        for _ in range(self.steps):
            for i in range(len(u)):
                move[i] = origin[i] + u[i]
            product(task.inner, move, -sigma, 0.0, -view.beta, view.lam)
            add(u, 1.0, move)


class ConjugateGradients(NamedTuple):
    """Ridge: solves (I + βS)(φ − ω) = −β ∇ℓ(ω), to about `tolerance` times the right side.

    Where the result is φ − θ, `tolerance` times ω − θ is enough too.
    """

    tolerance: float
    work: Floats

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _solve_ridge(self, task.inner, u, view, sigma, 1.0)

    def displace(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _solve_ridge(self, task.inner, u, view, sigma, 0.0)


@inlined
def _solve_ridge(solver: ConjugateGradients, data: Data, u: Floats, view: View, sigma: float, keep: float) -> None:
    root, residual, search, image, move = view.root, solver.work[0], solver.work[1], solver.work[2], solver.work[3]
    assign(residual, 1.0, u)
    product(data, residual, -sigma, 0.0, -view.beta, root)
    square, size, trace, last_step, shortest = 0.0, 0.0, 0.0, 0.0, 1.0
    for i in range(len(u)):
        search[i], image[i], move[i] = residual[i], root[i] * residual[i], 0.0
        square += residual[i] * residual[i]
        size += u[i] * u[i]
        trace += root[i] * root[i]
    tolerance = max(solver.tolerance / max(view.beta * view.lam[0], 1.0), _ROUNDING)  # φ − θ shrinks as 1/β
    enough = tolerance**2 * max(square, keep * size / view.lam[0])
    neglect(data, enough / (view.beta**2 * trace))  # a part r moves the residual by about β ‖r‖ √tr(Σ) at most
    while (1 - last_step) ** 2 * square > enough and square > 1e-300:
        product(data, image, 0.0, 0.0, view.beta, root)
        curvature = 0.0
        for i in range(len(u)):
            curvature += search[i] * (search[i] + image[i])
        length = square / curvature
        if not length > 0.0:  # an overflow
            square = math.nan
            break
        # A length is 1/(1 + βs) for some mean s. While all βs are small, one more step of the same length needs
        # no product, and leaves about 1 − length of the residual.
        shortest = min(shortest, length)
        last_step = length if shortest > 0.5 else 0.0
        previous, square = square, 0.0
        for i in range(len(u)):
            move[i], residual[i] = move[i] + length * search[i], residual[i] - length * (search[i] + image[i])
            square += residual[i] * residual[i]
        turn = min(square / previous, 1e300)  # a bare quotient would be compiled into the loop
        for i in range(len(u)):
            direction = residual[i] + turn * search[i]
            search[i], image[i] = direction, root[i] * direction
    neglect(data, 0.0)
    overflow = 0.0 * square
    for i in range(len(u)):
        u[i] = keep * u[i] + root[i] * (move[i] + last_step * residual[i]) + overflow


class Spectral(NamedTuple):
    """Any p(s), by the eigenvectors of the smaller of K = XXᵀ/n and S = XᵀX/n, which `diagonalise` supplies:

    φ − ω = −Xᵀ q(K) (Xω − y)/n = −q(S) ∇ℓ(ω)
    """

    vectors: Floats  # by slot and space, one eigenvector per row
    q: Floats  # by slot and view, at their eigenvalues
    along: Floats
    small: Floats  # a vector that K or S acts on

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _apply_q(self, task.inner, task.slot, u, view, sigma, 1.0)  # type: ignore[arg-type]

    def displace(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        _apply_q(self, task.inner, task.slot, u, view, sigma, 0.0)  # type: ignore[arg-type]


@inlined
def _apply_q(spectral: Spectral, data: Rows, slot: int, u: Floats, view: View, sigma: float, keep: float) -> None:
    vectors, q = spectral.vectors[slot, view.space], spectral.q[slot, view.number]
    small, along, root, n = spectral.small, spectral.along, view.root, len(data.rows)
    if n > data.d:
        assign(small, 1.0, u)
        product(data, small, -sigma, 0.0, 1.0, root)
    else:
        u[data.d] = -sigma
        clear(small)
        project(small, data.rows, u)
    project(along, vectors, small)
    for j in range(len(q)):
        along[j] *= q[j]
    clear(small)
    add_rows(small, along, vectors)
    move, scale = small, root
    if n <= data.d:
        move, scale = data.image, view.lam
        assign(small, 1.0 / n, small)
        clear(move)
        add_rows(move, small, data.rows)
    for i in range(len(u)):
        u[i] = keep * u[i] - scale[i] * move[i]


def diagonalise(
    spectral: Spectral, shape: TaskShape, tasks: ExplicitTasks, slots: Ints, views: Views, wanted: Ints
) -> None:
    """Supply the eigenvectors and q of these stored tasks, for the `wanted` views."""
    for space in np.unique(views.space[wanted]):
        x = tasks.rows[slots, shape.samples - shape.inner : shape.samples, : shape.d]
        x *= np.sqrt(views.spaces.lam[space, : shape.d] / shape.inner)
        values, vectors = np.linalg.eigh(x.mT @ x if shape.inner > shape.d else x @ x.mT)
        spectral.vectors[slots, space, :, : shape.rank] = vectors.mT
        for view in wanted[views.space[wanted] == space]:
            spectral.q[slots, view] = shape.adaptation.q(np.maximum(values, 0), float(views.beta[view]))


Adaptation = GradientSteps | ConjugateGradients | Spectral | None


def new_adaptation(shape: TaskShape, slots: int, views: Views) -> Adaptation:
    width, rank = padded(shape.d), shape.rank
    if shape.on_gram:  # where the learner brings its own
        return None
    if isinstance(shape.adaptation, learners.Steps):
        return GradientSteps(shape.adaptation.count, zeros(2, width))
    if isinstance(shape.adaptation, learners.Ridge):
        return ConjugateGradients(_ROUNDING if shape.explicit else learners.RIDGE_TOLERANCE, zeros(4, width))
    vectors, q = zeros(slots, len(views.spaces.lam), rank, padded(rank)), zeros(slots, len(views.space), rank)
    return Spectral(vectors, q, zeros(rank), zeros(padded(rank)))
