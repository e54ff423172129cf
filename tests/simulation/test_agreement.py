"""Monte Carlo means against the exact risk, and against each other where they must coincide."""

import shutil

import numpy as np
import pytest
from maml_cli.model.features import feature_weights

from maml_cli.model.directions import basis_of, listed
from maml_cli.simulation import simulator
from maml_cli.simulation.learners import GradientSteps
from tests.support import ROOT, cell, command, row, run, table

# The variance is all of the risk, and α is small enough for the trials to have a standard error.
NOISY = "spectrum=polynomial spectrum.q=0.5 target.norm=0 alpha=0.08*alpha_stable T=60 trials=40000"
SENSITIVE = f"{NOISY} d=4 n1=2 n2=2 beta_tr=0.7 trials=160000"


def errors_off(found):
    assert found["empirical_risk_se"] < 0.01 * found["empirical_risk"]
    return abs(found["empirical_risk"] - found["exact_risk"]) / found["empirical_risk_se"]


def errors_apart(a, b, name="empirical_risk"):
    return abs(a[name] - b[name]) / np.hypot(a[f"{name}_se"], b[f"{name}_se"])


def draw_rows(monkeypatch):
    monkeypatch.setattr(simulator, "draws_rows", lambda *_: True)


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        SENSITIVE,
        f"{NOISY} d=1 n1=1 n2=1 beta_tr=-0.3 trials=400000",
        f"{NOISY} d=5 n1=3 n2=1 beta_tr=-0.5 sigma=0",
        f"{NOISY} d=3 n1=1 n2=3 beta_tr=0.3 task_cov=zero",
        f"{NOISY} d=4 n1=3 n2=2 beta_tr=0.4 learner=fomaml iterate=last",
        f"{NOISY} d=3 n1=2 n2=1 beta_tr=0.5 meta_batch=3",
    ],
)
def test_both_draws_agree_with_the_exact_risk(settings, explicit, monkeypatch):
    if explicit:
        draw_rows(monkeypatch)
    assert errors_off(row(settings)) < 4


def test_a_dropped_hessian_term_is_caught(monkeypatch):
    monkeypatch.setattr(simulator, "new_learner", lambda *_: GradientSteps(1, second_order=False))
    found = row(SENSITIVE)
    assert errors_off(found) > 4
    assert not found["mc_reliable"]


def test_a_wrong_degree_of_freedom_is_caught(tmp_path):
    shutil.copytree(ROOT / "maml_cli", tmp_path / "maml_cli")
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    source = tmp_path / "maml_cli" / "simulation" / "data.py"
    source.write_text(source.read_text().replace("(self.n - j)", "self.n"))
    command(SENSITIVE, "mutant", env={"PYTHONPATH": str(tmp_path)})
    assert errors_off(table("mutant").iloc[0]) > 4


@pytest.mark.parametrize(
    "overrides",
    [
        "d=2 n1=8 inner_steps=3 sigma=0",  # more products than directions, so remainders are only rounding
        "d=6 n1=3 inner_steps=2",
        "d=6 n1=5 inner_steps=3 learner=fomaml",
    ],
)
def test_several_steps_have_the_same_law_under_both_draws(overrides, monkeypatch):
    settings = f"spectrum=polynomial target.norm=0 beta_tr=0.3 n2=2 m=4 T=30 alpha=0.03 trials=8000 {overrides}"
    lazy = row(settings)
    draw_rows(monkeypatch)
    explicit = row(settings, seed=1)
    assert errors_apart(lazy, explicit) < 4
    assert errors_apart(lazy, explicit, "bayes_error") < 4


def test_without_adaptation_every_learner_is_sgd():
    settings = "d=6 n1=3 n2=2 T=40 beta_tr=0 beta_te=0 trials=4000"
    exact = row(settings, trials=0)
    for more in ("learner=imaml", "inner_steps=3", "learner=fomaml inner_steps=2"):
        found = row(f"{settings} {more}")
        assert abs(found["empirical_risk"] - exact["exact_risk"]) < 4 * found["empirical_risk_se"]
        assert found["bayes_error"] == exact["bayes_error"]
        assert np.isnan(found["exact_risk"])


def test_a_very_large_pool_is_fresh_tasks():
    settings = "d=4 n1=3 n2=2 m=3 T=40 trials=1500"
    found, exact = row(settings, task_pool=10**9), row(settings, trials=0)
    assert abs(found["empirical_risk"] - exact["exact_risk"]) < 4 * found["empirical_risk_se"]
    assert abs(found["train_loss"] - exact["exact_test_loss"]) < 4 * found["train_loss_se"]


def test_a_small_pool_overfits():
    curves = run("d=40 T=3000 task_pool=2 alpha=0.1 trials=20").curves
    assert curves["train_loss"].iloc[-1] < 0.3 * curves["bayes_error"].iloc[-1]
    assert curves["empirical_risk"].iloc[-1] > 1.5 * curves["empirical_risk"].min()


@pytest.mark.parametrize("law", ["gaussian", "uniform", "rademacher"])
def test_closed_form_test_loss_matches_sampled_test_tasks(law, monkeypatch):
    """This is what checks each law's fourth moment."""
    settings = f"data={law} spectrum=polynomial d=3 m=1 beta_te=0.9 T=1 iterate=tail trials=3000"
    closed = row(settings)
    monkeypatch.setattr(type(cell()), "samples_test_tasks", True)
    sampled = row(settings)
    for name in ("empirical_risk", "bayes_error", "empirical_test_loss"):
        assert abs(sampled[name] - closed[name]) < 4 * sampled[f"{name}_se"] < 0.15 * closed[name]


def test_the_features_spectrum_is_their_own():
    space = cell("data=random_features d=6 input_dim=3").space
    inputs = np.random.default_rng(0).standard_normal((400_000, 3))
    x = np.maximum(inputs @ feature_weights(6, 3, 0).T, 0) / np.sqrt(6) @ basis_of(space).vectors
    products = x[:, :, None] * x[:, None, :]
    errors = products.std(axis=0) / np.sqrt(len(x))
    assert (np.abs(products.mean(axis=0) - np.diag(listed(space).lam)) < 4 * errors).all()


def test_the_main_job():
    found = row("spectrum=logdecay beta_tr=-0.5")
    assert abs(found["empirical_risk"] - 0.00380991) < 4 * found["empirical_risk_se"]
    assert found["mc_reliable"]
