"""The result columns, in order, and the settings that a set of cells sweeps."""

from collections.abc import Iterable, Mapping
from typing import Any

from maml_cli.model.settings import SETTINGS

RESULTS: dict[str, type] = {
    "empirical_risk": float,
    "empirical_risk_se": float,
    "bias_bound": float,
    "variance_bound": float,
    "upper_bound": float,
    "lower_bound": float,
    "exact_risk": float,
    "exact_bias": float,
    "exact_variance": float,
    "bayes_error": float,
    "bayes_error_se": float,
    "empirical_test_loss": float,
    "empirical_test_loss_se": float,
    "exact_test_loss": float,
    "train_loss": float,
    "train_loss_se": float,
    "alpha_max": float,
    "alpha_stable": float,
    "c": float,
    "f": float,
    "g": float,
    "effective_dim": int,
    "weight_head": float,
    "weight_tail": float,
    "lambda_1": float,
    "trace": float,
    "stopping_time": int,
    "stopping_time_lower": int,
    "stopping_time_upper": int,
    "diverged": int,
    "mc_reliable": bool,
    "paper_conditions_met": bool,
    "note": str,
}
NUMERIC = [
    *(key for key, setting in SETTINGS.items() if setting.numeric),
    *(name for name, kind in RESULTS.items() if kind in (int, float)),
]


def as_given(settings: Mapping[str, Any], formulas: Mapping[str, str]) -> dict[str, Any]:
    """Return a cell's settings as the user gave them: a formula's text, and no d where a file set it."""
    given = {**settings, **formulas}
    if given["spectrum"] == "file":
        del given["d"]
    return given


def swept(cells: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the settings that were given more than one value. So a formula adds no axis."""
    cells = list(cells)
    seen: dict[str, set] = {key: set() for key in SETTINGS}
    for given in cells:
        for key, value in given.items():
            seen[key].add(value)
    axes = [key for key, values in seen.items() if len(values) > 1]
    others = [key for key in axes if key != "trials"]
    # Merged runs often differ in their trials, which is no axis unless nothing else tells cells apart.
    return others if len({tuple(map(given.get, others)) for given in cells}) == len(cells) else axes
