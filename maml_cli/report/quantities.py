"""The names that a figure or a table can show. Nothing heavy is imported here."""

from maml_cli.report.columns import NUMERIC as _RESULTS

# A family is one quantity as it is known in several ways. These are its columns, by the role that each plays.
FAMILIES: dict[str, dict[str, str]] = {
    "risk": {
        "simulated": "empirical_risk",
        "median": "median_risk",
        "exact": "exact_risk",
        "approximate": "gaussian_risk",
        "bias bound": "bias_bound",
        "variance bound": "variance_bound",
        "lower bound": "lower_bound",
        "upper bound": "upper_bound",
    },
    "test_loss": {"simulated": "empirical_test_loss", "exact": "exact_test_loss"},
    "stopping_time": {
        "lower bound": "stopping_time_lower",
        "exact": "stopping_time",
        "upper bound": "stopping_time_upper",
    },
    "difference": {"simulated": "difference", "exact": "exact_difference"},
    "ratio": {"simulated": "empirical_ratio", "exact": "exact_ratio"},
}
COMPARED = [
    name + end
    for name in ("difference", "exact_difference", "ratio", "empirical_ratio", "exact_ratio")
    for end in ("", "_se")
]
NUMERIC = ["step", *FAMILIES, *COMPARED, *_RESULTS]
