"""Sharing draws and training runs must never change a digit."""

import numpy as np
import pandas as pd
import pytest

from maml_cli.simulation.batches import batches
from tests.support import cells, run


@pytest.mark.parametrize(
    "process", ["d=7", "d=150", "d=20 inner_steps=2 meta_batch=2", "d=20 learner=imaml task_pool=3"]
)
def test_a_cell_alone_equals_the_cell_in_a_grid(process):
    axes = {"beta_tr": [0, 0.3], "beta_te": [0, 0.2], "m": [3, 9], "T": [9, 40], "sigma": [0, 1]}
    axes |= {"iterate": ["average", "tail"], "spectrum.p": [1.5, 2]}
    grid = run(process, trials=3, **axes)
    for place in (0, 37, 90, 127):
        alone = run(process, trials=3, workers=1, **grid.iloc[place][list(axes)].to_dict())
        inside = grid.curves[grid.curves["process"] == alone["process"][0]].reset_index(drop=True)
        pd.testing.assert_frame_equal(alone.curves, inside, check_exact=True, check_dtype=False)


def test_a_trial_depends_on_neither_the_number_of_trials_nor_the_horizon():
    long, short = run("d=9 T=20 trials=8"), run("d=9 T=7 trials=8")
    assert long.curves.set_index("step")["empirical_risk"][7] == short["empirical_risk"][0]
    assert run("d=9 T=20 trials=3").trial_risks.equals(long.trial_risks.head(3))
    assert not np.isin(run("d=9 T=20 trials=8 seed=1").trial_risks["risk"], long.trial_risks["risk"]).any()


def test_cells_share_draws_and_training_runs():
    (batch,) = batches(cells("beta_tr=[0,0.1] beta_te=[0,0.1] m=[5,6] T=[10,50] trials=4"), {}, workers=2)
    assert len(batch.cells) == 16
    assert batch.steps == 2 * 50 * 4


def test_memory_grows_with_neither_the_horizon_nor_the_pool():
    sizes = [batches(cells(more), {}, 1)[0].bytes for more in ("T=1e3 task_pool=9", "T=1e8 task_pool=1e9")]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("more", ["", "inner_steps=2", "learner=imaml", "data=uniform iterate=tail"])
def test_overflowed_trials_count_as_infinite(more):
    results = run(f"d=10 T=400 trials=4 alpha=500 {more}")
    found = results.iloc[0]
    assert (found["empirical_risk"], found["empirical_risk_se"], found["diverged"]) == (np.inf, np.inf, 4)
    assert not found["mc_reliable"]
    assert results.curves[["empirical_risk", "empirical_risk_se"]].notna().all(axis=None)
    assert results.curves["empirical_risk"].is_monotonic_increasing
