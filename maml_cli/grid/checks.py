"""Combinations of settings that have no meaning, and the limits on size."""

from functools import lru_cache

import numpy as np

from maml_cli.errors import InputError
from maml_cli.grid.formulas import naming
from maml_cli.inputs.limits import MAX_LISTED
from maml_cli.model.cell import Cell
from maml_cli.model.directions import directions, is_smooth
from maml_cli.model.laws import Dependent
from maml_cli.model.learners import LEARNERS, Steps
from maml_cli.model.optimisers import Schedule
from maml_cli.model.space import Space

MAX_SIMULATED_TASKS = 10**9  # in one trial
MAX_BETA_LAMBDA = 1e12  # its eighth power must stay far inside float64
_CHECKED_STEPS = 10**7  # of a schedule's formula; a longer simulation checks the rest as it goes


def check_data(cell: Cell) -> float:
    """Refuse data and vectors that don't fit together. Return λ₁."""
    if isinstance(law := cell.law, Dependent):
        if getattr(cell, law.setting) is None:
            raise InputError(f"data={cell.data} needs {law.setting}. Give it.")
        if cell.d > law.largest_d:
            raise InputError(f"d={cell.d}: data={cell.data} allows d up to {law.largest_d}. Lower d.")
        if (rows := dict(cell.files).get(law.setting)) and rows.values.shape[1] != cell.d:
            raise InputError(f"{rows.label}: it has {rows.values.shape[1]} columns, but d={cell.d}. Leave d out.")
    return _check_space(cell.space)


@lru_cache(maxsize=1024)
def _check_space(space: Space) -> float:
    d, spikes = space.d, space.spectrum.get("s", 0)
    if d < 2 * spikes:
        raise InputError(f"spectrum.s={spikes}: a spiked spectrum needs d ≥ 2s, and d={d}. Lower s or raise d.")
    for group, vector in space.vectors.items():
        if vector.source and (count := len(vector.source.values)) != d:
            if group != "spectrum" and space.spectrum.source:
                fix = f"the spectrum's file has {d}, so row {min(count, d) + 1} has no partner. Make them equal"
            else:
                fix = f"d={d}. " + ("Make them equal" if space.population else f"Set d={count}")
            raise InputError(f"{vector.source.label}: it has {count} values, but {fix}.")
        if d > MAX_LISTED and not is_smooth(vector):
            raise InputError(
                f"d={d}: above {MAX_LISTED:.0e}, {group}.expr must be plainly smooth, with k only in sums, "
                "products, quotients, log(k+c) and fixed powers up to 20. Lower d or rewrite the formula."
            )
    with np.errstate(all="ignore"):
        return float(directions(space).lam[0])


def check_process(cell: Cell) -> None:
    """Refuse a learner, a solver or a schedule that is not defined at these settings."""
    top, rule = check_data(cell), cell.rule
    if rule.fixed and cell.adaptation not in (None, rule.adaptation):
        raise InputError(
            f"adaptation={cell.adaptation}: learner={cell.learner} adapts by {rule.adaptation}. Use learner=maml."
        )
    in_training = f"adaptation={cell.adaptation}" if cell.adaptation else f"learner={cell.learner}"
    in_testing = f"test_adaptation={cell.test_adaptation}" if cell.test_adaptation else in_training
    sides = {"beta_tr": (cell.adapts_in_training, in_training), "beta_te": (cell.adapts_in_testing, in_testing)}
    if cell.inner_steps != 1 and not any(isinstance(adaptation, Steps) for adaptation, _ in sides.values()):
        raise InputError(f"inner_steps={cell.inner_steps}: {in_training} takes no steps. Use inner_steps=1.")
    for key, (adaptation, named) in sides.items():
        beta = getattr(cell, key)
        if abs(beta) * top > MAX_BETA_LAMBDA:
            raise InputError(f"{key}={beta:g}: its size may be at most {MAX_BETA_LAMBDA:g}/lambda_1. Lower it.")
        if fault := adaptation.fault(beta):
            raise InputError(f"{named} at {key}={beta:g}: {fault}.")
    if cell.method.direct and not cell.task_pool:
        raise InputError(f"solver={cell.solver} fits a fixed pool of tasks. Give task_pool.")
    if cell.method.direct and not rule.descends_loss:
        others = ", ".join(name for name, learner in LEARNERS.items() if learner.descends_loss)
        raise InputError(f"solver={cell.solver}: learner={cell.learner} descends no loss to minimise. Use {others}.")
    _check_schedule(cell.step_schedule)


@lru_cache(maxsize=1024)
def _check_schedule(schedule: Schedule) -> None:
    if not schedule.is_built_in:
        with naming("schedule", schedule.name):
            for start in range(0, min(schedule.horizon, _CHECKED_STEPS), 10**6):
                schedule.factors(start, min(start + 10**6, schedule.horizon))
            schedule.factors(schedule.horizon - 1, schedule.horizon)
            schedule.peak()


def check_cell(cell: Cell) -> None:
    if cell.trials and cell.d > MAX_LISTED:
        raise InputError(f"d={cell.d}: a simulation allows d up to {MAX_LISTED:.0e}. Add trials=0 for theory alone.")
    if cell.trials and cell.T * cell.meta_batch > MAX_SIMULATED_TASKS:
        raise InputError(
            f"T={cell.T}: a simulation allows T × meta_batch up to {MAX_SIMULATED_TASKS:.0e}. "
            "Add trials=0 for theory alone."
        )
    check_process(cell)
