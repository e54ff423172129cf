import numpy as np
import pytest

from maml_cli.model.prediction import Prediction
from maml_cli.report.statistics import mean_and_error, monte_carlo
from maml_cli.report.summary import with_error
from maml_cli.store.records import Record


def test_huge_risks_have_a_finite_error():
    mean, error = mean_and_error(np.array([[1e308], [1.5e308]]))
    assert (mean[0], error[0]) == pytest.approx((1.25e308, 0.25e308))


@pytest.mark.parametrize(
    ("risks", "exact", "doubt"),
    [
        (np.linspace(0, 2, 100), 1.0, None),
        (np.linspace(0, 2, 100), 1.3, "misses"),
        (np.r_[np.ones(99), 500], 6.0, "dominate"),
        (np.ones(1), 1.0, "One trial"),
    ],
)
def test_reliability(risks, exact, doubt):
    theory = Prediction(np.array([9]), {"bayes_error": 1.0}, {"exact_risk": np.array([exact])}, checked=True)
    columns, notes = monte_carlo(Record({"alpha": 0.1}, {}, "p", ["risk"], theory), risks[:, None, None])
    assert columns["mc_reliable"][0] == (doubt is None)
    assert [doubt in text for text, where in notes if where[0]] == [True] * (doubt is not None)


@pytest.mark.parametrize(
    ("mean", "error", "text"),
    [(0.0038948, 0.000136, "0.00389 ± 0.00014"), (2.543e-9, 1.9e-11, "2.543e-09 ± 1.9e-11"), (np.inf, np.inf, "inf")],
)
def test_rounding_follows_the_error(mean, error, text):
    assert with_error(mean, error) == text
