"""A pool of tasks: which ones a trial visits, and their reduction to plain least squares.

After adaptation, a task's outer residuals are Bω − g, with B = X_out P and g = y_out − X_out N y_in. So a learner
that descends the loss ‖Bω − g‖²/(2n) can treat (B, g) as samples and labels that need no adaptation.
"""

from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.compiling import kernel
from maml_cli.simulation.adaptations import Adaptation, adapt
from maml_cli.simulation.batches import LEG
from maml_cli.simulation.streams import PICKING, Streams, seek
from maml_cli.simulation.supply import Supply
from maml_cli.simulation.tasks import ExplicitTasks, ReducedTasks, Task, fetch
from maml_cli.simulation.vectors import clear, dot, padded, zeros
from maml_cli.simulation.views import View, Views, centre, view_of


def pick(rng: np.random.Generator, streams: Streams, trial: int, pool: int, start: int, out: Ints) -> None:
    """A kernel: choose, with replacement, the tasks that a trial visits at the places from `start` on."""
    for j in range(len(out)):
        seek(streams, trial, PICKING, start + j)
        out[j] = int(rng.random() * pool)


def reduce(
    rng: np.random.Generator,
    trial: int,
    numbers: Ints,
    fetched_by: Ints,
    adaptation: Adaptation,
    tasks: ExplicitTasks,
    views: Views,
    view_number: int,
    reduced: ReducedTasks,
    work: Floats,
    stop: Ints,
) -> None:
    """A kernel: write B/√λ and, in the column of the label noise, g − Bθ*."""
    adapted, u, inverse, view = work[0], work[1], work[2], view_of(views, view_number, -1)
    for i in range(len(u)):
        inverse[i] = 1 / view.lam[i] if view.lam[i] > 1e-300 else 0.0
    for place in range(len(numbers)):
        task, out = fetch(tasks, rng, trial, fetched_by[place]), reduced.rows[numbers[place]]
        clear(u)
        centre(adapted, u, task.offset, views.spaces, view)
        adapt(adaptation, task, adapted, view, view.sigma)
        adapted[reduced.d] = -view.sigma
        for j in range(len(out)):
            if stop[0]:
                return
            sample, row = task.outer.rows[j], out[j]
            for i in range(len(u)):
                u[i] = view.lam[i] * sample[i]
            adapt(adaptation, task, u, view, 0.0)  # P is symmetric, so a row of B is P times a row of X_out
            for i in range(len(u)):
                row[i] = inverse[i] * u[i]
            row[reduced.d] = -dot(sample, adapted)


class Adapted(NamedTuple):
    """The adaptation of a reduced task, which is none."""

    def adapt(self, task: Task, u: Floats, view: View, sigma: float) -> None:
        pass


class ReducedPool:
    """A supply of reduced tasks. It holds one trial and one view at a time, and reduces each task on demand."""

    adaptation, block = Adapted(), LEG

    def __init__(self, supply: Supply, size: int) -> None:
        d, width = supply.shape.d, padded(supply.shape.d)
        self._supply, self._work, self._held, self._view = supply, zeros(3, width), np.zeros(size, dtype=bool), 0
        self.rng, self.streams, self.shape, self.blocks = supply.rng, supply.streams, supply.shape, supply.blocks
        self.views = supply.views._replace(sigma=np.ones_like(supply.views.sigma))  # the labels are scaled already
        self.tasks = ReducedTasks(d, zeros(size, supply.shape.outer, width), zeros(4), zeros(width))
        self._reduce = kernel(reduce, type(supply.adaptation).__name__)

    def turn_to(self, view: int) -> None:
        """Forget what is held, before another view or another trial."""
        self._view, self._held[:] = view, False

    def load(self, trial: int, numbers: Ints, stop: Ints) -> Ints:
        supply = self._supply
        for block in supply.blocks(np.unique(numbers[~self._held[numbers]])):
            fetched_by = supply.load(trial, block, stop, self._view)
            source = supply.adaptation, supply.tasks, supply.views, self._view
            self._reduce(self.rng, trial, block, fetched_by, *source, self.tasks, self._work, stop)
            self._held[block] = True
        return numbers
