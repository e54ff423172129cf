"""Lays a batch out as plain arrays, and runs its trials through the kernels."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.compiling import kernel
from maml_cli.model.basis import basis_of
from maml_cli.model.cell import Cell, Scoring
from maml_cli.model.directions import listed
from maml_cli.model.space import Space
from maml_cli.model.testing import OneStep
from maml_cli.simulation import data, kernels, streams
from maml_cli.simulation.batches import BAYES_TASKS, POOL_TASKS, TEST_TASKS, Batch, draws_rows, run_key
from maml_cli.simulation.learners import new_learner
from maml_cli.simulation.vectors import padded, zeros

_ITERATES = {"average": kernels.AVERAGE, "last": kernels.LAST, "tail": kernels.TAIL}
_ORIGIN, _SCRATCH = 0, 1  # slots: one that stays zero, and one for iterates that need not be kept


class _Numbering(dict):
    """Numbers its keys in the order that they are first asked for."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


def _ints(values: Iterable[int]) -> Ints:
    return np.array(list(values), dtype=np.int64)


@dataclass(frozen=True)
class _Sampling:
    """One pass over sampled tasks, and the columns of a trial's record that it fills."""

    purpose: int
    tasks: int
    inner: data.Data
    outer: data.Data | None
    probes: kernels.Probes
    columns: slice


class Simulator:
    """One thread's working memory for one batch."""

    def __init__(self, batch: Batch) -> None:
        cell = self._cell = batch.cells[0]
        self._rng, self._streams = streams.new_streams(cell.seed)
        self._learner = new_learner(cell.learner, cell.inner_steps, cell.d)
        self._inner = self._data(cell.n1, cell.inner_steps * (1 + self._learner.second_order), training=True)
        self._outer = self._data(cell.n2, 1, training=True)
        self._spaces = {space: i for i, space in enumerate(dict.fromkeys(c.space for c in batch.cells))}
        self._frame, self._rotation = _frame(list(self._spaces))
        self._runs = self._lay_out_runs(batch)
        self._lay_out_readings(batch)

    def run(self, trials: Ints, stop: Ints, done: Ints) -> tuple[Ints, dict[str, Floats]]:
        """Return the trials that ended before `stop[0]` was set, and their values for each process.

        The values are indexed by trial, by the cell's `measures` and by its `steps`.
        `done[0]` counts steps as they are taken.
        """
        record = np.empty((len(trials), self._width))
        if self._samplings:
            count = 0
            while count < len(trials) and self._train(trials[count : count + 1], record[count:], stop, done):
                self._sample(int(trials[count]), record[count], stop)
                if stop[0]:
                    break
                count += 1
        else:
            count = self._train(trials, record, stop, done)
        record[np.isnan(record)] = np.inf
        return trials[:count], {process: record[:count, columns] for process, columns in self._columns.items()}

    def _train(self, trials: Ints, record: Floats, stop: Ints, done: Ints) -> int:
        parts = self._learner, self._inner, self._outer, self._frame, self._rotation
        train = kernel(kernels.train, _variant(parts))
        return train(self._rng, self._streams, trials, *parts, self._runs, self._readings, record, stop, done)

    def _sample(self, trial: int, record: Floats, stop: Ints) -> None:
        for sampling in self._samplings:
            purpose, losses = sampling.purpose, record[sampling.columns]
            which = trial, purpose, sampling.tasks, purpose != streams.TESTING
            parts = self._learner, sampling.inner, sampling.outer, self._frame, self._rotation
            measure: Callable[..., None] = kernel(kernels.measure, _variant(parts))
            measure(self._rng, self._streams, *which, *parts, self._readings.kept, sampling.probes, losses, stop)
            if purpose == streams.BAYES:
                losses += sampling.probes.sigma**2 / 2

    def _data(self, n: int, products: int, training: bool) -> data.Data:
        cell = self._cell
        if not draws_rows(cell, training):
            return data.wishart(cell.d, n, products)
        weights = cell.space.population.weights() if cell.space.population else None
        return data.rows(cell.d, n, cell.data, weights)

    def _lay_out_runs(self, batch: Batch) -> kernels.Runs:
        cell, count = self._cell, len(batch.horizons)
        spaces, alphas, betas, sigmas = zip(*batch.horizons, strict=True)
        return kernels.Runs(
            frame=_ints(self._spaces[space] for space in spaces),
            horizon=_ints(batch.horizons.values()),
            alpha=np.array(alphas),
            beta=np.array(betas),
            sigma=np.array(sigmas),
            error=zeros(count, padded(cell.d)),
            total=zeros(count, padded(cell.d)),
            frozen=zeros(count * (cell.meta_batch > 1), padded(cell.d)),
            meta_batch=cell.meta_batch,
            task_pool=cell.task_pool or 0,
        )

    def _lay_out_readings(self, batch: Batch) -> None:
        """Give each distinct quantity one column of a trial's record, and each process its columns."""
        runs = {key: i for i, key in enumerate(batch.horizons)}
        slots, tests = _Numbering(origin=_ORIGIN, scratch=_SCRATCH), _Numbering()
        # A reading is (step, run, iterate). A sampling is (purpose, samples), and its probes are
        # (slot, frame, β, σ). Each maps to the numbering of its own quantities.
        readings: dict[tuple, _Numbering] = defaultdict(_Numbering)
        samplings: dict[tuple, _Numbering] = defaultdict(_Numbering)

        def place(cell: Cell, measure: str, reading: tuple) -> tuple[tuple, int]:
            closed_forms, frame = readings[reading], self._spaces[cell.space]
            if measure == "train_loss":
                key, probe = (streams.TRAINING, cell.n1), (slots[reading], frame, cell.beta_tr, cell.sigma)
            elif measure == "bayes_error":
                key, probe = (streams.BAYES, cell.m), (_ORIGIN, frame, cell.beta_te, cell.sigma)
            elif (cell.scoring is not Scoring.CLOSED_FORM) or cell.space.population:
                key, probe = (streams.TESTING, cell.m), (slots[reading], frame, cell.beta_te, 0.0)
            else:
                return reading, closed_forms[tests[frame, cell.m, cell.beta_te]]
            return key, samplings[key][probe]

        places = {}
        for cell in batch.cells:
            run, iterate = runs[run_key(cell)], _ITERATES[cell.iterate]
            places[cell.process] = [
                [place(cell, measure, (step, run, iterate)) for step in cell.steps.tolist()]
                for measure in cell.measures
            ]

        order, starts, self._width = sorted(readings), {}, 0
        for key, numbering in [*((reading, readings[reading]) for reading in order), *samplings.items()]:
            starts[key] = self._width
            self._width += len(numbering)
        self._columns = {
            process: np.array([[starts[key] + i for key, i in row] for row in rows]) for process, rows in places.items()
        }
        step, run_of, iterates = (_ints(column) for column in zip(*order, strict=True))
        slot = _ints(slots[r] if r[2] == kernels.TAIL else slots.get(r, _SCRATCH) for r in order)
        self._readings = kernels.Readings(
            step=step,
            run=run_of,
            iterate=iterates,
            slot=slot,
            first=np.cumsum(_ints([0, *(len(readings[reading]) for reading in order)])),
            row=_ints(row for reading in order for row in readings[reading]),
            ratios=self._test_ratios(list(tests)),
            kept=zeros(len(slots), padded(self._cell.d)),
            tails=_ints(np.flatnonzero(iterates == kernels.TAIL)),
        )
        self._samplings = [self._sampling(key, list(probes), starts[key]) for key, probes in samplings.items()]

    def _test_ratios(self, tests: list[tuple[int, int, float]]) -> Floats:
        cell, spaces = self._cell, list(self._spaces)
        ratios = zeros(len(tests), padded(cell.d))
        for row, (frame, m, beta) in enumerate(tests):
            found = listed(spaces[frame])
            ratios[row, : cell.d] = OneStep(found.trace_squared, m, beta, getattr(cell.law, "fourth_moment", 3)).ratios(
                found.lam
            )
        return ratios

    def _sampling(self, key: tuple, entries: list[tuple], start: int) -> _Sampling:
        purpose, samples = key
        slot, frame, beta, sigma = zip(*entries, strict=True)
        probes = kernels.Probes(_ints(slot), _ints(frame), np.array(beta), np.array(sigma))
        columns = slice(start, start + len(entries))
        if purpose == streams.TRAINING:
            tasks = min(self._runs.task_pool, POOL_TASKS)
            return _Sampling(purpose, tasks, self._inner, self._outer, probes, columns)
        tasks = TEST_TASKS if purpose == streams.TESTING else BAYES_TASKS
        if not any(beta):  # no adaptation, so no data is needed
            samples = 1
        inner = self._data(samples, self._cell.inner_steps, training=False)
        return _Sampling(purpose, tasks, inner, None, probes, columns)


def _variant(parts: tuple) -> str:
    return " ".join(type(part).__name__ for part in parts)


def _frame(spaces: list[Space]) -> tuple[kernels.Frame, kernels.Rotation | None]:
    d, width = spaces[0].d, padded(spaces[0].d)
    lam, spread, start = (zeros(len(spaces), width) for _ in range(3))
    rotated, rotation = np.zeros(len(spaces), dtype=np.int64), None
    if spaces[0].population:
        basis = basis_of(spaces[0])
        assert basis is not None and basis.vectors is not None
        rotation = kernels.Rotation(zeros(d, width), listed(spaces[0]).lam, zeros(width))
        rotation.vectors[:, :d] = basis.vectors.T
    for row, space in enumerate(spaces):
        found = listed(space)
        lam[row, :d] = 1.0 if rotation else found.lam * found.significant
        spread[row, :d] = np.sqrt(lam[row, :d] * found.nu)
        start[row, :d] = -np.sqrt(lam[row, :d]) * found.w
        if rotation:
            start[row] = start[row, :d] @ rotation.vectors
            rotated[row] = np.ptp(found.nu) > 0
    return kernels.Frame(
        lam, spread, start, rotated, zeros(width), zeros(width), zeros(1).view(np.int64), zeros(width)
    ), rotation
