from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maml_cli.model.directions import listed
from maml_cli.theory.constants import tight_constants
from maml_cli.theory.moments import moments
from maml_cli.theory.prediction import predict
from tests.support import cell, row, run


@st.composite
def bounded_cells(draw):
    spectrum = draw(st.sampled_from(["logdecay", "polynomial", "exponential", "isotropic", "spiked spectrum.s=1"]))
    tasks = draw(st.sampled_from(["isotropic", "zero", "loggrowth"]))
    target = draw(st.sampled_from(["target.q=0", "target.q=2", "target.norm=0"]))
    base = cell(f"spectrum={spectrum} task_cov={tasks} {target}")
    sizes = st.sampled_from([1, 2, 5, 40, 10**4])
    chosen = replace(
        base,
        d=draw(st.integers(2, 80)),
        T=draw(st.sampled_from([1, 7, 11, 100, 900, 10**5, 10**10])),
        n1=draw(sizes),
        n2=draw(sizes),
        m=draw(sizes),
        meta_batch=draw(st.sampled_from([1, 1, 8])),
        beta_tr=draw(st.integers(-300, 300)) / 100,
        beta_te=draw(st.integers(-300, 300)) / 100,
        sigma=draw(st.sampled_from([0.0, 0.1, 2.0])),
    )
    return replace(chosen, alpha=draw(st.floats(1e-4, 0.999)) * tight_constants(chosen).alpha_max)


@given(bounded_cells())
def test_tight_bounds_enclose_the_risk_at_every_step(chosen):
    found = predict(chosen)
    curves = found.curves
    assert found.values["alpha_max"] <= found.values["alpha_stable"]
    assert (curves["exact_bias"] <= curves["bias_bound"]).all()
    assert (curves["exact_variance"] <= curves["variance_bound"]).all()
    assert (curves["exact_risk"] <= curves["upper_bound"]).all()
    assert (curves["lower_bound"] <= curves["exact_risk"])[found.steps > 10].all()
    assert np.isnan(curves["lower_bound"][found.steps <= 10]).all()


def test_printed_constants_say_which_alpha_would_do():
    found = row("bounds=paper beta_tr=-0.5 trials=0")
    assert found[["bias_bound", "variance_bound", "upper_bound", "lower_bound"]].isna().all()
    assert "0.0001139" in found["note"]
    assert not found["paper_conditions_met"]
    assert row("bounds=paper beta_tr=-0.5 trials=0 alpha=0.9*alpha_max")["paper_conditions_met"]


@pytest.mark.parametrize("rate", ["beta_tr=0.6", "beta_te=-0.6"])
def test_printed_constants_need_small_rates(rate):
    found = row(f"bounds=paper alpha=1e-9 trials=0 {rate}")
    assert pd.isna(found["upper_bound"])
    assert "0.5771" in found["note"]
    assert not found["paper_conditions_met"]


class TestWherePrintedTextIsWrong:
    def test_bayes_error_has_the_trace_and_the_test_rate(self):
        """Lemma A.1 and eq. (8), against test tasks sampled outright."""
        settings = "spectrum=polynomial spectrum.scale=3 d=3 m=2 beta_te=0.3 beta_tr=-0.1"
        found, space = row(settings, trials=0), listed(cell(settings).space)
        rng, tasks = np.random.default_rng(0), 400_000
        x = rng.standard_normal((tasks, 2, 3)) * np.sqrt(space.lam)
        error = rng.standard_normal((tasks, 3)) * np.sqrt(space.nu)
        residual = np.einsum("tnd,td->tn", x, error) - rng.standard_normal((tasks, 2))
        losses = ((error - 0.3 * np.einsum("tnd,tn->td", x, residual) / 2) ** 2 @ space.lam + 1) / 2
        margin = 4 * losses.std() / np.sqrt(tasks)
        assert abs(found["bayes_error"] - losses.mean()) < margin
        for printed in (0.3**2, 0.1**2 * space.trace_squared):
            assert abs(found["bayes_error"] + (printed - 0.3**2 * space.trace_squared) / 4 - losses.mean()) > margin

    def test_meta_weight_is_test_over_training_hessian(self):
        """Lemma B.7 prints the inverse, which would put the variance above its bound here."""
        results = run("spectrum=polynomial d=1 beta_tr=0.9 beta_te=-0.9 alpha=0.1 T=1e5 trials=0 directions=true")
        found, direction = results.iloc[0], results.directions.iloc[0]
        assert direction["xi"] == pytest.approx(direction["h_te"] / direction["h"] / 1e5)
        inverted = found["variance_bound"] * (direction["h"] / direction["h_te"]) ** 2
        assert inverted < found["exact_variance"] < found["variance_bound"]

    def test_g_needs_the_label_noise(self):
        """Lemma C.1."""
        settings = "sigma=0 task_cov=zero target.norm=0 beta_tr=-0.1 alpha=1e-4 trials=0 bounds=[paper,tight]"
        printed, tight = (found for _, found in run(settings).iterrows())
        assert printed["exact_risk"] == 0 < printed["lower_bound"]
        assert "exceeds the exact risk" in printed["note"]
        assert tight["lower_bound"] == 0

    def test_lower_bound_has_no_gap_factor(self):
        """Theorem C.1."""
        settings = "spectrum=polynomial d=50 task_cov=zero target.norm=0 beta_tr=0 T=1000 alpha=0.99/(3*trace)"
        printed, tight = (found for _, found in run(settings, trials=0, bounds=["paper", "tight"]).iterrows())
        assert printed["exact_risk"] == pytest.approx(4.48e-4, abs=5e-7)
        assert printed["lower_bound"] == pytest.approx(1.78e-3, abs=5e-6)
        assert "exceeds the exact risk" in printed["note"]
        assert tight["lower_bound"] < tight["exact_risk"]

    def test_last_sum_is_over_the_meta_hessian(self):
        """Theorem C.1 prints λ for h. With h far below λ that term alone passes the variance that it bounds."""
        settings = "spectrum=polynomial d=1 n1=1e6 beta_tr=0.999 sigma=0 task_cov=zero T=1000 trials=0"
        found, h = row(settings), moments(cell(settings)).h[0]
        term = found["weight_tail"] / found["n2"] / 1000
        assert term * h < found["exact_variance"] < term * found["lambda_1"]

    def test_polynomial_spectra_decay(self):
        """Section D.3 prints k^q."""
        np.testing.assert_allclose(listed(cell("spectrum=polynomial d=3").space).lam, [1, 1 / 4, 1 / 9])

    def test_c_is_near_three_only_for_small_rates(self):
        """Section E.1."""
        spiked = "spectrum=spiked spectrum.s=1e5 d=1e7 trials=0 bounds=paper"
        assert row(spiked, beta_tr=1e-3)["c"] == pytest.approx(3, rel=1e-3)
        assert row(spiked, beta_tr="0.5/lambda_1")["c"] > 1e6
