"""Combinations of settings that have no meaning, and the limits on size."""

from functools import lru_cache

import numpy as np

from maml_cli.errors import InputError
from maml_cli.inputs.sources import MAX_LISTED
from maml_cli.model.cell import Cell
from maml_cli.model.directions import directions, is_smooth
from maml_cli.model.space import Space

MAX_FEATURES = 4096
MAX_SIMULATED_TASKS = 10**9  # in one trial
MAX_BETA_LAMBDA = 1e12  # its eighth power must stay far inside float64


@lru_cache(maxsize=1024)
def check_space(space: Space) -> float:
    """Refuse vectors that don't fit together. Return λ₁."""
    d, spikes = space.d, space.spectrum.get("s", 0)
    if d < 2 * spikes:
        raise InputError(f"spectrum.s={spikes}: a spiked spectrum needs d ≥ 2s, and d={d}. Lower s or raise d.")
    if space.population and d > MAX_FEATURES:
        raise InputError(f"d={d}: data=random_features allows d up to {MAX_FEATURES}. Lower d.")
    for group, vector in space.vectors.items():
        if vector.source and (count := len(vector.source.values)) != d:
            if group != "spectrum" and space.spectrum.source:
                fix = f"the spectrum's file has {d}, so row {min(count, d) + 1} has no partner. Make them equal"
            else:
                fix = f"d={d}. Set d={count}"
            raise InputError(f"{vector.source.label}: it has {count} values, but {fix}.")
        if d > MAX_LISTED and not is_smooth(vector):
            raise InputError(
                f"d={d}: above {MAX_LISTED:.0e}, {group}.expr must be plainly smooth, with k only in sums, "
                "products, quotients, log(k+c) and fixed powers up to 20. Lower d or rewrite the formula."
            )
    with np.errstate(all="ignore"):
        return float(directions(space).lam[0])


def check_process(cell: Cell) -> None:
    """Refuse a learner that is not defined at these settings."""
    top = check_space(cell.space)
    if cell.learner == "imaml" and cell.inner_steps != 1:
        raise InputError(
            f"inner_steps={cell.inner_steps}: learner=imaml solves its inner problem exactly, "
            "so it takes no steps. Use inner_steps=1."
        )
    for key, beta in (("beta_tr", cell.beta_tr), ("beta_te", cell.beta_te)):
        if cell.learner == "imaml" and beta < 0:
            raise InputError(
                f"{key}={beta:g}: with a negative rate, the inner problem of learner=imaml has no minimum. "
                f"Use {key} ≥ 0 or another learner."
            )
        if abs(beta) * top > MAX_BETA_LAMBDA:
            raise InputError(f"{key}={beta:g}: its size may be at most {MAX_BETA_LAMBDA:g}/lambda_1. Lower it.")


def check_cell(cell: Cell) -> None:
    if cell.trials and cell.d > MAX_LISTED:
        raise InputError(f"d={cell.d}: a simulation allows d up to {MAX_LISTED:.0e}. Add trials=0 for theory alone.")
    if cell.trials and cell.T * cell.meta_batch > MAX_SIMULATED_TASKS:
        raise InputError(
            f"T={cell.T}: a simulation allows T × meta_batch up to {MAX_SIMULATED_TASKS:.0e}. "
            "Add trials=0 for theory alone."
        )
    check_process(cell)
