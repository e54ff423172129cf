"""SGD on several runs that share their random draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats, Ints, zeros
from maml_cli.compiling import inlined
from maml_cli.model.cell import Cell
from maml_cli.simulation.adaptations import Adaptation
from maml_cli.simulation.checkpoints import Checkpoints, Risks, extend_late_means, read, score
from maml_cli.simulation.data import restart
from maml_cli.simulation.generator import LentGenerator
from maml_cli.simulation.learners import Learner, meta_gradient
from maml_cli.simulation.tasks import Tasks, fetch
from maml_cli.simulation.vectors import add, assign, clear, ints, padded
from maml_cli.simulation.views import Views, centre, view_of


class Runs(NamedTuple):
    """Training runs, one per entry. Their vectors are scaled by √λ."""

    d: int
    meta_batch: int
    view_number: Ints
    horizon: Ints
    momentum: Floats
    weight_decay: Floats
    error: Floats  # ω − θ*
    velocity: Floats
    origin: Floats  # the error at the start of a meta-batch that is under way
    u: Floats


def new_runs(cells: Sequence[Cell], views: Sequence[int]) -> Runs:
    """Return room for the runs of these cells."""
    d, meta_batch = cells[0].d, cells[0].meta_batch
    return Runs(
        d=d,
        meta_batch=meta_batch,
        view_number=ints(views),
        horizon=ints(cell.T for cell in cells),
        momentum=np.array([cell.momentum for cell in cells], dtype=float),
        weight_decay=np.array([cell.weight_decay for cell in cells], dtype=float),
        error=zeros(len(cells), padded(d)),
        velocity=zeros(len(cells), padded(d)),
        origin=zeros(len(cells) * (meta_batch > 1), padded(d)),
        u=zeros(padded(d)),
    )


class Leg(NamedTuple):
    """A stretch of a trial. Step t visits the tasks at the places t·meta_batch and on."""

    start: int  # the place of its first task
    tasks: Ints  # the numbers to fetch them by
    step_sizes: Floats  # α·schedule(t), by run, from the step that `start` is in


@inlined
def update(runs: Runs, run: int, gradient: Floats, member: int, step_size: float, start: Floats, total: Floats) -> None:
    """Take one task's share of a step. As in torch.optim.SGD, with g the mean of a meta-batch's gradients,

        b ← momentum·b + g + weight_decay·ω          ω ← ω − step_size·b

    Since ω₀ = 0, ω is the error less the error at the `start`. The error that a step begins from is added to `total`.
    """
    error, momentum, decay = runs.error[run], runs.momentum[run], runs.weight_decay[run]
    share = -(step_size / runs.meta_batch)
    if member == 0 and not (momentum or decay):  # in one pass, since this is most runs' every step
        for i in range(len(error)):
            total[i], error[i] = total[i] + error[i], error[i] + share * gradient[i]
        return
    if momentum or decay:
        velocity = runs.velocity[run]
        if member == 0:
            for i in range(len(error)):
                total[i] += error[i]
                velocity[i] = momentum * velocity[i] + decay * (error[i] - start[i])
                error[i] -= step_size * velocity[i]
        add(velocity, 1 / runs.meta_batch, gradient)
    add(error, share, gradient)


def train(
    rng: LentGenerator,
    trials: Ints,
    leg: Leg,
    learner: Learner,
    adaptation: Adaptation,
    tasks: Tasks,
    views: Views,
    runs: Runs,
    checkpoints: Checkpoints,
    risks: Risks,
    record: Floats,
    stop: Ints,
    done: Ints,
) -> int:
    """A kernel: run one leg of each trial, and return how many ended before `stop[0]` was set.

    There is room for one trial's state, so several must each fit in one leg. `done[0]` counts steps.
    """
    u, spaces, batch = runs.u, views.spaces, runs.meta_batch
    first_step = leg.start // batch
    for number in range(len(trials)):
        if leg.start == 0:
            for run in range(len(runs.view_number)):
                assign(runs.error[run], 1.0, spaces.start[views.space[runs.view_number[run]]])
                clear(checkpoints.total[run])
                if runs.momentum[run] or runs.weight_decay[run]:
                    clear(runs.velocity[run])
        step, member, due = first_step, leg.start % batch, 0
        while checkpoints.step[due] <= step:
            due += 1
        for place in range(len(leg.tasks)):
            if member == 0:
                extend_late_means(checkpoints, runs.error, step)
            task, last_space = fetch(tasks, rng, trials[number], leg.tasks[place]), -1
            for run in range(len(runs.view_number)):
                if stop[0]:
                    return number
                if step >= runs.horizon[run]:
                    continue
                error = runs.error[run]
                origin = runs.origin[run] if batch > 1 else error
                if member == 0 and batch > 1:
                    assign(origin, 1.0, error)
                view = view_of(views, runs.view_number[run], last_space)
                last_space = view.space
                centre(u, origin, task.offset, spaces, view)
                restart(task.inner)
                restart(task.outer)
                meta_gradient(learner, adaptation, task, u, view)
                u[runs.d] = 0.0
                step_size, start = leg.step_sizes[run, step - first_step], spaces.start[view.space]
                update(runs, run, u, member, step_size, start, checkpoints.total[run])
            member += 1
            if member == batch:
                step, member = step + 1, 0
                done[0] += 1
                while due < len(checkpoints.step) and checkpoints.step[due] == step:
                    read(checkpoints, due, runs.error)
                    score(checkpoints, risks, due, record[number])
                    due += 1
    return len(trials)
