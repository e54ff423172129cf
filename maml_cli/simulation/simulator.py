"""Leads a batch's trials through the kernels: training first, and then the losses on sampled tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from maml_cli.arrays import Floats, Ints, zeros
from maml_cli.compiling import kernel, variant_of
from maml_cli.model.cell import Cell
from maml_cli.model.directions import listed
from maml_cli.simulation import losses, pools, streams, training
from maml_cli.simulation.batches import LEG, Batch, TaskShape, reduces_pool
from maml_cli.simulation.checkpoints import score_solutions
from maml_cli.simulation.layout import Layout, Loss, Numbering, Sample
from maml_cli.simulation.learners import FirstOrder, Learner, learner_of
from maml_cli.simulation.least_squares import shortest_fit
from maml_cli.simulation.pools import ReducedPool
from maml_cli.simulation.sample_space import in_sample_space
from maml_cli.simulation.supply import Supply
from maml_cli.simulation.vectors import ints, padded
from maml_cli.simulation.views import ViewKey, new_spaces, new_views

_RECORD_NUMBERS = 2**19  # held at one time, before each process's are picked out


class _Trainer:
    """Trains some runs of a batch on one supply of tasks. Each run is given as its longest cell."""

    def __init__(
        self,
        cells: Mapping[int, Cell],
        views: Sequence[int],
        learner: Learner,
        supply: Supply | ReducedPool,
        layout: Layout,
    ) -> None:
        self._cells, self._supply = list(cells.values()), supply
        self._runs = training.new_runs(self._cells, views)
        self._readings = layout.checkpoints(list(cells))
        self._parts = learner, supply.adaptation, supply.tasks, supply.views
        self._train = kernel(training.train, variant_of(self._parts))
        self._pool = self._cells[0].task_pool
        self._visits = max(cell.T for cell in self._cells) * self._runs.meta_batch
        self._span, self._step_sizes = range(0), zeros(0, 0)

    @property
    def needs_no_help(self) -> bool:
        """Whether the kernel can run whole trials, one after another."""
        return not self._pool and self._visits <= LEG and not self._supply.shape.block(1)

    def train(self, trials: Ints, record: Floats, stop: Ints, done: Ints, turns: int = 1) -> int:
        """Run one trial or, if it `needs_no_help`, several, and return how many ended.

        `done[0]` counts its steps, or their share if it is one of several `turns`.
        """
        supply, trial, ended = self._supply, int(trials[0]), 0
        before, steps = int(done[0]), done if turns == 1 else np.zeros_like(done)
        for start in range(0, self._visits, supply.block):
            numbers = np.arange(start, min(start + supply.block, self._visits))
            if self._pool:
                kernel(pools.pick)(supply.rng, supply.key, trial, self._pool, start, numbers)
            leg = training.Leg(start, supply.load(trial, numbers, stop), self._steps_of(start, len(numbers)))
            ended = self._train(supply.rng, trials, leg, *self._parts, self._runs, *self._readings, record, stop, steps)
            if steps is not done:
                done[0] = before + steps[0] // turns
            if ended < len(trials):
                break
        return ended

    def _steps_of(self, start: int, count: int) -> Floats:
        """Return the step sizes of a leg. The last are kept, since a short trial has only one."""
        span = range(start // self._runs.meta_batch, (start + count - 1) // self._runs.meta_batch + 1)
        if span != self._span:
            self._span, self._step_sizes = span, np.zeros((len(self._cells), len(span)))
            for sizes, cell in zip(self._step_sizes, self._cells, strict=True):
                if (end := min(span.stop, cell.T)) > span.start:
                    sizes[: end - span.start] = cell.alpha * cell.step_schedule.factors(span.start, end)
        return self._step_sizes

    def solve(self, trial: int, record: Floats, stop: Ints) -> None:
        """Minimise a reduced pool's loss outright, for each run."""
        pool, d = self._supply, self._runs.d
        assert isinstance(pool, ReducedPool)
        pool.load(trial, np.arange(len(pool.tasks.rows)), stop)
        rows = pool.tasks.rows.reshape(-1, padded(d))
        for error, view, cell in zip(self._runs.error, self._runs.view_number, self._cells, strict=True):
            if stop[0]:
                return
            start = pool.views.spaces.start[pool.views.space[view], :d]
            lam = np.ones(d) if cell.space.population else listed(cell.space).lam
            with np.errstate(all="ignore"):
                labels = rows[:, d] - rows[:, :d] @ start
                error[:d] = start + shortest_fit(rows[:, :d], lam, labels, cell.weight_decay * len(rows))
        kernel(score_solutions)(*self._readings, self._runs.error, record)


class _Meter:
    """Averages some losses over the first tasks of a supply."""

    def __init__(
        self,
        sample: Sample,
        wanted: Mapping[Loss, int],
        views: Mapping[ViewKey, int],
        supply: Supply | ReducedPool,
        metric: losses.Metric,
        kept: Floats,
    ) -> None:
        self._supply, self._numbers = supply, np.arange(sample.tasks)
        self._losses = losses.Losses(
            slot=ints(loss.slot for loss in wanted),
            view_number=ints(views[loss.view] for loss in wanted),
            column=ints(wanted.values()),
            varied=sample.purpose != streams.TESTING,
            kept=kept,
            u=zeros(kept.shape[1]),
        )
        self._parts = supply.adaptation, supply.tasks, supply.views, metric
        self._measure = kernel(losses.measure, variant_of(self._parts))

    def measure(self, trial: int, record: Floats, stop: Ints) -> None:
        record[self._losses.column] = 0.0
        for block in self._supply.blocks(self._numbers):
            numbers = self._supply.load(trial, block, stop)
            self._measure(self._supply.rng, trial, numbers, *self._parts, self._losses, record, stop)
        record[self._losses.column] /= 2 * len(self._numbers)


class Simulator:
    """One thread's working memory for one batch."""

    def __init__(self, batch: Batch) -> None:
        cell, layout = batch.cells[0], Layout(batch)
        self._layout, self._horizon, self._direct = layout, batch.horizon, cell.method.direct
        learner, shape = learner_of(cell), TaskShape.in_training(cell)
        spaces = new_spaces(cell, list(layout.spaces), shape.explicit)
        views = Numbering()
        view_of_run = [views[layout.training_view(run[0])] for run in batch.runs]
        cell_of_view = list({view: run[0] for view, run in zip(view_of_run, batch.runs, strict=True)}.values())
        stored = (cell.task_pool or 0) * batch.stores_pool
        supply = Supply(cell, shape, streams.TRAINING, new_views(spaces, list(views)), learner, stored)

        # A reduced pool serves one view at a time, which stays in cache. Otherwise all runs meet each task together.
        self._pool = ReducedPool(supply, cell_of_view) if reduces_pool(cell) else None
        source, learner = (self._pool, FirstOrder()) if self._pool else (supply, learner)
        if shape.on_gram:
            learner = in_sample_space(learner, shape, cell_of_view)
        turns: dict[int, dict[int, Cell]] = defaultdict(dict)
        for run, view in enumerate(view_of_run):
            turns[view if self._pool else 0][run] = batch.runs[run][0]
        self._trainers = [
            _Trainer(cells, [view_of_run[run] for run in cells], learner, source, layout) for cells in turns.values()
        ]

        self._pool_meters: list[_Meter] = []
        self._test_meters: list[_Meter] = []
        distance = None
        for sample, wanted in layout.losses.items():
            if sample.purpose == streams.TRAINING:
                outer_loss = losses.OuterLoss(cell.d, zeros(shape.outer))
                for turn in turns:
                    own = {loss: wanted[loss] for loss in wanted if not self._pool or views[loss.view] == turn}
                    self._pool_meters.append(_Meter(sample, own, views, source, outer_loss, layout.kept))
            else:
                test_views = {view: i for i, view in enumerate(dict.fromkeys(loss.view for loss in wanted))}
                tests = Supply(cell, sample.shape, sample.purpose, new_views(spaces, list(test_views)))
                distance = distance or losses.distance(cell.space)
                self._test_meters.append(_Meter(sample, wanted, test_views, tests, distance, layout.kept))

    def run(self, trials: Ints, stop: Ints, done: Ints) -> tuple[Ints, dict[str, Floats]]:
        """Return the trials that ended before `stop[0]` was set, and their values for each process.

        The values are indexed by trial, by the cell's `measures` and by its `steps`. `done[0]` counts
        the batch's `horizon` for each trial, as the steps are taken.
        """
        parts, ended, most = [], 0, max(1, _RECORD_NUMBERS // self._layout.width)
        for start in range(0, len(trials), most):
            record = self._record(trials[start : start + most], stop, done)
            parts.append(self._layout.values(record))
            ended += len(record)
            if stop[0]:
                break
        return trials[:ended], {process: np.concatenate([part[process] for part in parts]) for process in parts[0]}

    def _record(self, trials: Ints, stop: Ints, done: Ints) -> Floats:
        """Return a row for each trial that ended."""
        record = np.empty((len(trials), self._layout.width))
        if not (self._layout.losses or self._layout.curves) and self._trainers[0].needs_no_help:
            return record[: self._trainers[0].train(trials, record, stop, done)]
        for number in range(len(trials)):
            self._trial(trials[number : number + 1], record[number : number + 1], stop, done)
            if stop[0]:
                return record[:number]
        return record

    def _trial(self, trials: Ints, record: Floats, stop: Ints, done: Ints) -> None:
        trial, before, turns = int(trials[0]), int(done[0]), len(self._trainers)
        for turn, trainer in enumerate(self._trainers):
            if self._pool:
                self._pool.turn_to(turn)
            if self._direct:
                trainer.solve(trial, record[0], stop)
            else:
                trainer.train(trials, record, stop, done, turns)
            if self._pool_meters:
                self._pool_meters[turn].measure(trial, record[0], stop)
            if stop[0]:
                return
            done[0] = before + self._horizon * (turn + 1) // turns
        self._layout.score_curves(record[0])
        for meter in self._test_meters:
            meter.measure(trial, record[0], stop)
