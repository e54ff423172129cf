"""Stopping times and the best step size, against brute force."""

import numpy as np
import pandas as pd
import pytest

from maml_cli.theory.bounds import bounds
from maml_cli.theory.constants import constants
from maml_cli.theory.exact import exact_risk
from maml_cli.theory.stopping import first_crossing
from tests.support import cell, row, run


@pytest.mark.parametrize("epsilon", [1.0, 0.2, 0.01, 0.002, 0.0006])
def test_stopping_times_are_first_crossings(epsilon):
    settings = f"d=20 T=60000 trials=0 epsilon={epsilon}"
    chosen, found, steps = cell(settings), row(settings), np.arange(1, 60001)
    limits = bounds(chosen, constants(chosen), steps)
    assert found["stopping_time"] == steps[exact_risk(chosen).at(steps)[2] <= epsilon][0]
    assert found["stopping_time_upper"] == steps[limits["upper_bound"] <= epsilon][0]
    ruled_out = found["stopping_time"] > 10
    assert found["stopping_time_lower"] == (steps[limits["lower_bound"] <= epsilon][0] if ruled_out else 1)
    assert found["stopping_time_lower"] <= found["stopping_time"] <= found["stopping_time_upper"]


def test_a_risk_that_rises_again_still_has_its_stopping_time():
    settings = "alpha=1.001*alpha_stable task_cov=zero sigma=0 n2=1e4 T=1e5 trials=0"
    curve = run(settings).curves.set_index("step")["exact_risk"]
    found = row(settings, epsilon=curve.min())
    assert found["exact_risk"] > found["epsilon"]
    assert curve.index[curve.argmin() - 1] < found["stopping_time"] <= curve.idxmin()


@pytest.mark.parametrize("horizon", [1385, 1386, 3000, 5000, 10**6])
def test_a_risk_that_alternates_has_one_stopping_time(horizon):
    settings = "spectrum=polynomial d=3 n1=1e6 n2=1e6 beta_tr=0 task_cov=zero alpha=0.9999*alpha_stable trials=0"
    steps = np.arange(1, 3000)
    with np.errstate(all="ignore"):
        first = steps[exact_risk(cell(settings)).at(steps)[2] <= 9.3e-8][0]
    found = row(settings, T=horizon, epsilon=9.3e-8)["stopping_time"]
    assert found == first if first <= horizon else pd.isna(found)


def test_a_dip_between_grid_points_is_found():
    def curve(steps):
        return np.log(steps / 123_456.0) ** 2

    assert first_crossing(curve, 1e-9, 1, 10**12) == 123_453


def test_stopping_time_after_the_horizon_is_empty():
    found = row("epsilon=1e-9 trials=0")
    assert pd.isna(found["stopping_time"])
    assert "After T" in found["note"]


@pytest.mark.parametrize(
    "settings", ["beta_tr=-0.6", "beta_tr=0.5", "T=3", "T=1e9", "sigma=0 task_cov=zero", "learner=fomaml iterate=last"]
)
def test_best_alpha_beats_a_fine_grid(settings):
    best = row(f"d=50 trials=0 {settings}", alpha="best")
    grid = run(f"d=50 trials=0 {settings}", alpha="geomspace(1e-8,20,250)")
    assert best["exact_risk"] <= grid["exact_risk"].min()
    assert best["alpha_expr"] == "best"
