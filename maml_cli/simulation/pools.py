"""A pool of tasks: which ones a trial visits, and their reduction to plain least squares.

After adaptation, a task's outer residuals are Bω − g, with B = X_out P and g = y_out − X_out N y_in. So a learner
that descends the loss ‖Bω − g‖²/(2n) can treat (B, g) as samples and labels that need no adaptation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints, zeros
from maml_cli.compiling import inlined, kernel
from maml_cli.model.cell import Cell
from maml_cli.model.directions import listed
from maml_cli.simulation.adaptations import Adaptation, GradientSteps, adapt
from maml_cli.simulation.batches import LEG, interpolates_pool
from maml_cli.simulation.data import RowsForFour
from maml_cli.simulation.generator import LentGenerator
from maml_cli.simulation.streams import PICKING, seek
from maml_cli.simulation.supply import Supply
from maml_cli.simulation.tasks import ExplicitTasks, ReducedTasks, Task, fetch
from maml_cli.simulation.vectors import clear, dot, in_fours, padded
from maml_cli.simulation.views import View, Views, centre, view_of


def pick(rng: LentGenerator, key: np.ndarray, trial: int, pool: int, start: int, out: Ints) -> None:
    """A kernel: choose, with replacement, the tasks that a trial visits at the places from `start` on."""
    for j in range(len(out)):
        seek(rng, key, trial, PICKING, start + j)
        out[j] = int(rng.random() * pool)


def reduce(
    rng: LentGenerator,
    trial: int,
    numbers: Ints,
    fetched_by: Ints,
    adaptation: Adaptation,
    tasks: ExplicitTasks,
    views: Views,
    view_number: int,
    reduced: Floats,
    unadapted: Floats,
    work: Floats,
    loads: Floats | None,
    stop: Ints,
) -> None:
    """A kernel: write B/√λ and, in the column of the label noise, g − Bθ*. With room, do so for β = 0 too."""
    adapted, inverse, zero, four, view = work[0], work[1], work[2], work[3:7], view_of(views, view_number, -1)
    d = tasks.sampler.d
    for i in range(len(inverse)):
        inverse[i] = 1 / view.lam[i] if view.lam[i] > 1e-300 else 0.0
    for place in range(len(numbers)):
        task, out = fetch(tasks, rng, trial, fetched_by[place]), reduced[numbers[place]]
        centre(adapted, zero, task.offset, views.spaces, view)
        adapted[d] = -view.sigma
        for j in range(len(out) if len(unadapted) else 0):
            sample, row = task.outer.rows[j], unadapted[numbers[place], j]
            for i in range(len(row)):
                row[i] = sample[i] if inverse[i] else 0.0
            row[d] = -dot(sample, adapted)
        adapt(adaptation, task, adapted, view, view.sigma)
        adapted[d] = -view.sigma
        for first in range(0, len(out), 4):
            if stop[0]:
                return
            count = min(4, len(out) - first)
            for j in range(count):
                sample, u = task.outer.rows[first + j], four[j]
                for i in range(len(u)):
                    u[i] = view.lam[i] * sample[i]
            _apply_p(adaptation, task, four, count, loads, work[7:], view)
            for j in range(count):  # P is symmetric, so a row of B is P times a row of X_out
                row, u = out[first + j], four[j]
                for i in range(len(u)):
                    row[i] = inverse[i] * u[i]
                row[d] = -dot(task.outer.rows[first + j], adapted)


@inlined
def _apply_p(
    adaptation: Adaptation, task: Task, four: Floats, count: int, loads: Floats | None, image: Floats, view: View
) -> None:
    """Apply P to the first rows of `four`. Gradient steps, which come with `loads`, take them together."""
    if loads is None:
        for j in range(count):
            adapt(adaptation, task, four[j], view, 0.0)
    else:
        for j in range(count, 4):
            clear(four[j])
        data = RowsForFour(task.inner.d, task.inner.rows, loads, image)  # type: ignore[attr-defined]
        adapt(adaptation, Task(None, data, data, None, 0), four, view, 0.0)


class Adapted(NamedTuple):
    """The adaptation of a reduced task, which is none."""

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        pass


def blend(numbers: Ints, out: Floats, start: Floats, end: Floats, share: float) -> None:
    """A kernel: out ← start + share · (end − start), for these tasks."""
    for number in numbers:
        for j in range(out.shape[1]):
            row, low, high = out[number, j], start[number, j], end[number, j]
            for i in range(len(row)):
                row[i] = low[i] + share * (high[i] - low[i])


class ReducedPool:
    """A supply of reduced tasks. It holds one trial and one view at a time, and reduces each task on demand.

    After one gradient step, B and g are linear in β. So they are then found at β = 0 and 1/λ₁ alone,
    and views that differ only in their rate share that work.
    """

    adaptation, block = Adapted(), LEG

    def __init__(self, supply: Supply, cells: Sequence[Cell]) -> None:
        """`cells` has one for each view."""
        d, width, linear = supply.shape.d, padded(supply.shape.d), interpolates_pool(cells[0])
        shape = cells[0].task_pool or 0, supply.shape.outer, width
        self._supply, self._work, self._view = supply, zeros(11, width), 0
        self._loads = zeros(4, in_fours(supply.shape.inner)) if isinstance(supply.adaptation, GradientSteps) else None
        self._shared: tuple = ()  # all that the reduced tasks depend on, within a trial
        self._ready, self._reduced = np.zeros((2, shape[0]), dtype=bool)
        self.rng, self.key, self.shape, self.blocks = supply.rng, supply.key, supply.shape, supply.blocks
        self.views = supply.views._replace(sigma=np.ones_like(supply.views.sigma))  # the labels are scaled already
        self.tasks = ReducedTasks(d, zeros(*shape), zeros(width))
        self._unadapted, self._adapted = zeros(shape[0] * linear, *shape[1:]), self.tasks.rows
        self._reducing = supply.views
        if linear:
            self._adapted = zeros(*shape)
            self._reducing = supply.views._replace(beta=np.array([1 / listed(cell.space).lam[0] for cell in cells]))
        self._reduce = kernel(reduce, type(supply.adaptation).__name__)

    def turn_to(self, view: int) -> None:
        """Forget what doesn't serve this view. View 0 begins a trial."""
        views = self._reducing
        shared = views.space[view], views.beta[view], views.sigma[view]
        self._reduced &= view > 0 and shared == self._shared
        self._view, self._shared, self._ready[:] = view, shared, False

    def load(self, trial: int, numbers: Ints, stop: Ints) -> Ints:
        supply, view = self._supply, self._view
        wanted = np.unique(numbers[~self._ready[numbers]])
        for block in supply.blocks(wanted[~self._reduced[wanted]]):
            source = supply.load(trial, block, stop, view), supply.adaptation, supply.tasks, self._reducing, view
            self._reduce(self.rng, trial, block, *source, self._adapted, self._unadapted, self._work, self._loads, stop)
        if len(self._unadapted) and len(wanted):
            share = self.views.beta[view] / self._reducing.beta[view]
            kernel(blend)(wanted, self.tasks.rows, self._unadapted, self._adapted, share)
        self._ready[wanted] = self._reduced[wanted] = True
        return numbers
