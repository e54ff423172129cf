"""Sets up the tasks of one stream, and draws ahead those that kernels can't draw for themselves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maml_cli.arrays import Ints, zeros
from maml_cli.compiling import kernel
from maml_cli.model.cell import Cell
from maml_cli.model.learners import Steps
from maml_cli.simulation import adaptations, tasks
from maml_cli.simulation.batches import LEG, TaskShape
from maml_cli.simulation.laws import new_sampler
from maml_cli.simulation.learners import Learner
from maml_cli.simulation.streams import new_streams
from maml_cli.simulation.vectors import in_fours, padded
from maml_cli.simulation.views import View, Views
from maml_cli.simulation.wishart import OnDemand, Wishart, wishart


@dataclass
class _Tally:
    """Stands in for data, to count the products that are asked of it."""

    products: int = 0

    def product(self, *_: object) -> None:
        self.products += 1


class Supply:
    """Tasks, with the adaptation and the views that they are met with.

    Tasks are drawn inside the kernels, but for two cases. A formula's adaptation needs NumPy, so its tasks are
    stored a block at a time. And a pool of `pool` tasks is stored whole, each task when it is first asked for.
    """

    def __init__(
        self, cell: Cell, shape: TaskShape, purpose: int, views: Views, learner: Learner | None = None, pool: int = 0
    ) -> None:
        self.shape, self.views = shape, views
        self.rng, self.key = new_streams(cell.seed)
        slots, width = pool or shape.block(len(views.space)), padded(cell.d)
        self.block = LEG if pool or not slots else min(slots, LEG)
        self.adaptation = adaptations.new_adaptation(shape, slots, views)
        self._pool_trials = np.full(pool, -1)  # the trial that each slot was drawn for
        self.tasks: tasks.LazyTasks | tasks.ExplicitTasks
        if shape.explicit:
            room = zeros(max(slots, 1), width), zeros(max(slots, 1), in_fours(shape.samples), width)
            sizes = shape.samples, shape.inner, shape.outer
            self.tasks = tasks.ExplicitTasks(
                self.key, purpose, new_sampler(cell), slots > 0, *room, *sizes, zeros(width)
            )
        else:
            split = shape.inner < shape.samples
            steps = shape.adaptation.count if isinstance(shape.adaptation, Steps) else 0
            on_inner, on_outer = _products(steps, learner, split)
            inner: Wishart | OnDemand = wishart(cell.d, shape.inner, on_inner)
            if not steps:
                inner = OnDemand(wishart(cell.d, shape.inner, shape.products), self.rng, np.zeros(1, dtype=np.int64))
            outer = wishart(cell.d, shape.outer, on_outer) if split else inner
            self.tasks = tasks.LazyTasks(self.key, purpose, cell.d, zeros(width), inner, outer, split)

    def blocks(self, numbers: Ints) -> Iterator[Ints]:
        """Cut a list of tasks into parts that `load` can take."""
        return (numbers[start : start + self.block] for start in range(0, len(numbers), self.block))

    def load(self, trial: int, numbers: Ints, stop: Ints, only_view: int | None = None) -> Ints:
        """Make a block of tasks ready, and return the numbers to fetch them by."""
        if not isinstance(self.tasks, tasks.ExplicitTasks) or not self.tasks.stored:
            return numbers
        if len(self._pool_trials):
            missing = np.unique(numbers[self._pool_trials[numbers] != trial])
            if len(missing):
                self._store(trial, missing, missing, stop, None)
                self._pool_trials[missing] = -1 if stop[0] else trial
            return numbers
        slots = np.arange(len(numbers))
        self._store(trial, numbers, slots, stop, only_view)
        return slots

    def _store(self, trial: int, numbers: Ints, slots: Ints, stop: Ints, only_view: int | None) -> None:
        assert isinstance(self.tasks, tasks.ExplicitTasks)
        kernel(tasks.store)(self.rng, trial, self.tasks, numbers, slots, stop)
        if isinstance(self.adaptation, adaptations.Spectral) and not stop[0]:
            wanted = np.arange(len(self.views.space)) if only_view is None else np.array([only_view])
            adaptations.diagonalise(self.adaptation, self.shape, self.tasks, slots, self.views, wanted)


def _products(inner_steps: int, learner: Learner | None, split: bool) -> tuple[int, int]:
    """Count the products with the inner and the outer data, by a dry run. Without a learner, tasks only adapt."""
    inner = _Tally()
    outer = _Tally() if split else inner
    task = tasks.Task(None, inner, outer, None, 0)
    steps = adaptations.GradientSteps(inner_steps, zeros(2, 1))
    u, view = zeros(1), View(0, 0, True, zeros(1), zeros(1), 0.0, 0.0)
    if learner is None:
        steps.adapt(task, u, view, 0.0)
    else:
        learner.meta_gradient(steps, task, u, view)
    return inner.products, outer.products
