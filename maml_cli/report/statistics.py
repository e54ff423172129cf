"""The Monte Carlo columns of one cell, and whether they can be trusted."""

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.store.records import Record

Notes = list[tuple[str, np.ndarray]]  # each with the points of the curve that it applies to


def mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean over the first axis and its standard error. An overflow gives inf for both."""
    largest = values.max(axis=0)
    finite = np.isfinite(largest)
    # Scaling by a power of two changes no digit, and keeps the squares inside float64.
    unit = np.ldexp(1.0, np.frexp(np.where(finite, largest, 1.0))[1] - 1)
    scaled = np.where(finite, values, 0.0) / unit
    error = scaled.std(axis=0, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return np.where(finite, scaled.mean(axis=0) * unit, np.inf), np.where(finite, error * unit, np.inf)


def monte_carlo(record: Record, values: Floats) -> tuple[dict[str, np.ndarray], Notes]:
    """Return the columns along the curve, from the trials' values by trial, measure and step."""
    measured = dict(zip(record.measures, np.ascontiguousarray(values.transpose(1, 0, 2)), strict=True))
    risks, theory = measured.pop("risk"), record.prediction
    columns: dict[str, np.ndarray] = {}
    mean, error = columns["empirical_risk"], columns["empirical_risk_se"] = mean_and_error(risks)
    for name, sampled in measured.items():
        columns[name], columns[f"{name}_se"] = mean_and_error(sampled)
    if "bayes_error" in measured:
        test_loss = mean_and_error(risks + measured["bayes_error"])
    else:
        test_loss = mean + theory.values["bayes_error"], error
    columns["empirical_test_loss"], columns["empirical_test_loss_se"] = test_loss
    columns["diverged"] = np.isinf(risks).sum(axis=0)

    count, finite = len(risks), np.isfinite(mean)
    few = min(5, -(-count // 20))
    share = np.sort(risks, axis=0)[-few:].sum(axis=0) / (count * mean)
    exact = theory.curves.get("exact_risk", np.nan)
    missed = finite & (np.abs(mean - exact) > 4 * error + 1e-9 * mean + 1e-290)
    notes = [
        ("Some trials overflowed, and count as infinite risk.", ~finite),
        ("One trial gives no standard error.", np.full(len(mean), count == 1)),
        ("A few trials dominate the mean, so it and its error can't be trusted.", (share > 0.5) & (count >= 5)),
        ("The Monte Carlo mean misses the exact risk by over 4 errors, so it can't be trusted.", missed),
    ]
    unstable = record.settings["alpha"] >= theory.values.get("alpha_stable", np.inf)
    columns["mc_reliable"] = ~(np.logical_or.reduce([where for _, where in notes]) | unstable)
    return columns, notes
