"""Where kernels get their tasks. Each source offers `fetch(source, rng, trial, number)`, which returns a Task."""

from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.compiling import inlined, method
from maml_cli.simulation.data import Data, Rows
from maml_cli.simulation.generator import LentGenerator, fill_normal
from maml_cli.simulation.laws import Sampler, draw_rows
from maml_cli.simulation.streams import seek
from maml_cli.simulation.wishart import OnDemand, Wishart, draw

fetch = method("fetch")


class Task(NamedTuple):
    """One task's standard random numbers. Where a learner doesn't split them, `inner` and `outer` are one set."""

    offset: Floats | None  # θ − θ*, before a view scales it
    inner: Data
    outer: Data
    rows: Floats | None  # of both sets, if they are explicit
    slot: int  # where it is stored


class LazyTasks(NamedTuple):
    """Gaussian tasks, each drawn in O(d) when it is fetched."""

    key: np.ndarray
    purpose: int
    d: int
    offset: Floats
    inner: Wishart | OnDemand
    outer: Wishart | OnDemand
    split: bool

    def fetch(self, rng: LentGenerator, trial: int, number: int) -> Task:
        seek(rng, self.key, trial, self.purpose, number)
        fill_normal(rng, self.offset, self.d)
        if self.split:
            draw(self.outer, rng)
        draw(self.inner, rng)
        return Task(self.offset, self.inner, self.outer, None, 0)


class ExplicitTasks(NamedTuple):
    """Tasks with all their rows. If they are `stored`, a task is fetched by its slot, and otherwise it is drawn."""

    key: np.ndarray
    purpose: int
    sampler: Sampler
    stored: bool
    offsets: Floats  # by slot
    rows: Floats  # by slot
    samples: int
    inner_samples: int
    outer_samples: int
    image: Floats

    def fetch(self, rng: LentGenerator, trial: int, number: int) -> Task:
        slot = number if self.stored else 0
        if not self.stored:
            _draw(self, rng, trial, number, slot)
        d, rows = self.sampler.d, self.rows[slot]
        inner = Rows(d, rows[self.samples - self.inner_samples : self.samples], self.image)
        return Task(self.offsets[slot], inner, Rows(d, rows[: self.outer_samples], self.image), rows, slot)


@inlined
def _draw(tasks: ExplicitTasks, rng: LentGenerator, trial: int, number: int, slot: int) -> None:
    seek(rng, tasks.key, trial, tasks.purpose, number)
    fill_normal(rng, tasks.offsets[slot], tasks.sampler.d)
    draw_rows(tasks.sampler, rng, tasks.rows[slot], tasks.samples)


def store(rng: LentGenerator, trial: int, tasks: ExplicitTasks, numbers: Ints, slots: Ints, stop: Ints) -> None:
    """A kernel: draw these tasks into these slots."""
    for j in range(len(numbers)):
        if stop[0]:
            return
        _draw(tasks, rng, trial, numbers[j], slots[j])


class ReducedTasks(NamedTuple):
    """A pool whose adaptation is done, for one view. Task k's outer residuals are rows[k] [√λ (ω − θ*); −1]."""

    d: int
    rows: Floats
    image: Floats

    def fetch(self, rng: LentGenerator, trial: int, number: int) -> Task:
        data = Rows(self.d, self.rows[number], self.image)
        return Task(None, data, data, None, number)


Tasks = LazyTasks | ExplicitTasks | ReducedTasks
