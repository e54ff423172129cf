"""The compiled loops: SGD on several runs that share their random draws, and losses on sampled tasks."""

from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.compiling import inlined
from maml_cli.simulation.data import Data, draw, product, restart
from maml_cli.simulation.learners import Learner, adapt, meta_gradient
from maml_cli.simulation.streams import PICKING, TRAINING, Streams, fill_normal, seek
from maml_cli.simulation.vectors import add, add_rows, assign, clear, project

AVERAGE, LAST, TAIL = range(3)


class Frame(NamedTuple):
    """The coordinates of the runs, one row per distinct spectrum, task covariance and target.

    They are √λ times the eigenbasis of Σ. Random features stay in their own coordinates, where
    `lam` is 1, since rotating every sample would cost d² each.
    """

    lam: Floats
    spread: Floats  # standard deviations of θ − θ*
    start: Floats  # ω₀ − θ*
    rotated: Ints  # whether `spread` is along the eigenvectors and so needs `Rotation.vectors`
    noise: Floats  # the current task's θ − θ*, before `spread`
    shift: Floats  # and after it, for the row `shifted[0]`
    shifted: Ints
    u: Floats


class Rotation(NamedTuple):
    """For random features: the eigenvectors of Σ, one per row, and its eigenvalues."""

    vectors: Floats
    eigenvalues: Floats
    work: Floats


class Runs(NamedTuple):
    """Training runs, one per entry. `error` is ω − θ*, and `total` its sum over the steps so far."""

    frame: Ints
    horizon: Ints
    alpha: Floats
    beta: Floats
    sigma: Floats
    error: Floats
    total: Floats
    frozen: Floats  # the error while a meta-batch is under way
    meta_batch: int
    task_pool: int  # 0 for fresh tasks


class Readings(NamedTuple):
    """Iterates to read, in the order of their steps. Each is left in its `slot` of `kept`.

    Reading r has the closed-form risks `first[r]` to `first[r + 1]`, each ½ Σ ratios[row] · error².
    """

    step: Ints
    run: Ints
    iterate: Ints
    slot: Ints
    first: Ints
    row: Ints
    ratios: Floats
    kept: Floats
    tails: Ints  # the readings whose iterate is TAIL


class Probes(NamedTuple):
    """Losses to average over sampled tasks, one per entry."""

    slot: Ints
    frame: Ints
    beta: Floats
    sigma: Floats


@inlined
def _offset(frame: Frame, rotation: Rotation | None, row: int, error: Floats) -> None:
    """Set u to ω − θ for the current task. Neighbouring runs mostly share their θ − θ*."""
    u, shift = frame.u, frame.shift
    if frame.shifted[0] != row:
        frame.shifted[0] = row
        spread, noise = frame.spread[row], frame.noise
        for i in range(len(u)):
            shift[i] = spread[i] * noise[i]
        if rotation is not None:  # noqa: SIM102 (numba drops this branch only if the test stands alone)
            if frame.rotated[row]:
                assign(rotation.work, 1.0, shift)
                clear(shift)
                add_rows(shift, rotation.work, rotation.vectors)
    for i in range(len(u)):
        u[i] = error[i] - shift[i]


@inlined
def _read(runs: Runs, readings: Readings, r: int, risks: Floats) -> None:
    """Put reading r's iterate in its slot, and record its closed-form risks."""
    step, run, kept = readings.step[r], readings.run[r], readings.kept[readings.slot[r]]
    source, count = runs.total[run], step
    if readings.iterate[r] == LAST:
        source, count = runs.error[run], 1
    elif readings.iterate[r] == TAIL:
        source, count = kept, step - step // 2
    assign(kept, 1.0 / count, source)
    for j in range(readings.first[r], readings.first[r + 1]):
        ratio, risk = readings.ratios[readings.row[j]], 0.0
        for i in range(len(kept)):
            risk += ratio[i] * kept[i] * kept[i]
        risks[j] = risk / 2


def train(
    rng: np.random.Generator,
    streams: Streams,
    trials: Ints,
    learner: Learner,
    inner: Data,
    outer: Data,
    frame: Frame,
    rotation: Rotation | None,
    runs: Runs,
    readings: Readings,
    risks: Floats,
    stop: Ints,
    done: Ints,
) -> int:
    """Run whole trials, and return how many ended before `stop[0]` was set. `done[0]` counts steps.

    Each run's arithmetic is its own, so no digit depends on which others it travels with.
    """
    batch = runs.meta_batch
    for number in range(len(trials)):
        trial, due = trials[number], 0
        for run in range(len(runs.frame)):
            assign(runs.error[run], 1.0, frame.start[runs.frame[run]])
            clear(runs.total[run])
        for step in range(readings.step[-1]):
            for j in range(len(readings.tails)):
                r = readings.tails[j]
                if step == readings.step[r] // 2:
                    clear(readings.kept[readings.slot[r]])
                if readings.step[r] // 2 <= step < readings.step[r]:
                    add(readings.kept[readings.slot[r]], 1.0, runs.error[readings.run[r]])
            for member in range(batch):
                task = step * batch + member
                if runs.task_pool:
                    seek(streams, trial, PICKING, task)
                    task = int(rng.random() * runs.task_pool)
                _draw_task(rng, streams, trial, TRAINING, task, frame, inner, outer)
                for run in range(len(runs.frame)):
                    if stop[0]:
                        return number
                    if step < runs.horizon[run]:
                        _learn(learner, inner, outer, frame, rotation, runs, run, member)
            while due < len(readings.step) and readings.step[due] == step + 1:
                _read(runs, readings, due, risks[number])
                due += 1
            done[0] += 1
    return len(trials)


@inlined
def _draw_task(
    rng: np.random.Generator,
    streams: Streams,
    trial: int,
    purpose: int,
    task: int,
    frame: Frame,
    inner: Data,
    outer: Data | None,
) -> None:
    seek(streams, trial, purpose, task)
    fill_normal(rng, frame.noise, inner.d)
    frame.shifted[0] = -1
    if outer is not None:
        draw(outer, rng)
    draw(inner, rng)


@inlined
def _learn(
    learner: Learner,
    inner: Data,
    outer: Data,
    frame: Frame,
    rotation: Rotation | None,
    runs: Runs,
    run: int,
    member: int,
) -> None:
    """Apply one task's share of an SGD step to one run."""
    error, total, u, row = runs.error[run], runs.total[run], frame.u, runs.frame[run]
    origin = error
    if runs.meta_batch > 1:
        origin = runs.frozen[run]
        if member == 0:
            assign(origin, 1.0, error)
    _offset(frame, rotation, row, origin)
    meta_gradient(learner, inner, outer, u, frame.lam[row], runs.beta[run], runs.sigma[run])
    rate = runs.alpha[run] / runs.meta_batch
    u[inner.d] = 0.0
    if member:
        add(error, -rate, u)
    else:
        for i in range(len(u)):
            before = error[i]
            total[i] += before
            error[i] = before - rate * u[i]


def measure(
    rng: np.random.Generator,
    streams: Streams,
    trial: int,
    purpose: int,
    tasks: int,
    varied: bool,
    learner: Learner,
    inner: Data,
    outer: Data | None,
    frame: Frame,
    rotation: Rotation | None,
    kept: Floats,
    probes: Probes,
    losses: Floats,
    stop: Ints,
) -> None:
    """Adapt kept iterates to the first `tasks` tasks of a stream, and average their losses.

    The loss is on the task's `outer` data or, without any, ½ ‖φ − θ‖²_Σ. Unless `varied`, θ is θ*.
    """
    u = frame.u
    clear(losses)
    for task in range(tasks):
        _draw_task(rng, streams, trial, purpose, task, frame, inner, outer)
        for j in range(len(losses)):
            if stop[0]:
                return
            lam, sigma = frame.lam[probes.frame[j]], probes.sigma[j]
            if varied:
                _offset(frame, rotation, probes.frame[j], kept[probes.slot[j]])
            else:
                assign(u, 1.0, kept[probes.slot[j]])
            restart(inner)
            adapt(learner, inner, u, lam, probes.beta[j], sigma)
            square = 0.0
            if outer is not None:
                square = product(outer, u, -sigma, 0.0, 0.0, lam)
            elif rotation is not None:
                project(rotation.work, rotation.vectors, u)
                for i in range(inner.d):
                    square += rotation.eigenvalues[i] * rotation.work[i] * rotation.work[i]
            else:
                for i in range(inner.d):
                    square += u[i] * u[i]
            losses[j] += square / (2 * tasks)
