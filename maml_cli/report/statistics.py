"""The Monte Carlo columns of one cell, and whether they can be trusted.

`values` are what some trials of the cell recorded, by trial, measure and step. Any subset of trials will do.
"""

from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.store.records import Record

Notes = list[tuple[str, np.ndarray]]  # each with the points of the curve that it applies to


class SharedErrors(NamedTuple):
    """The standard errors that sampled moments leave in all trials alike, so that more trials don't shrink them."""

    risk: Floats
    test_loss: Floats


def mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean over the first axis and its standard error. An overflow gives inf for both, and nan gives nan."""
    largest = np.abs(values).max(axis=0)
    finite = np.isfinite(largest)
    # Scaling by a power of two changes no digit, and keeps the squares inside float64.
    unit = np.ldexp(1.0, np.frexp(np.where(finite, largest, 1.0))[1] - 1)
    scaled = np.where(finite, values, 0.0) / unit
    error = scaled.std(axis=0, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return np.where(finite, scaled.mean(axis=0) * unit, largest), np.where(finite, error * unit, largest)


def _measure(record: Record, values: Floats, name: str) -> Floats:
    """Return one measure by trial and step, at the steps that the record has: all of them, or T alone."""
    return np.ascontiguousarray(values[:, record.measures.index(name), -len(record.prediction.steps) :])


def trial_test_losses(record: Record, values: Floats) -> Floats:
    """Return excess risk + Bayes error, by trial and step."""
    risks = _measure(record, values, "risk")
    if "bayes_error" in record.measures:
        return risks + _measure(record, values, "bayes_error")
    return risks + record.prediction.values.get("bayes_error", np.nan)


def shared_errors(record: Record, values: Floats) -> SharedErrors:
    """The test loss's two errors come from one sample of moments, so they add linearly and not in quadrature."""
    scoring = np.zeros(len(record.prediction.steps))
    if "scoring_error" in record.measures:
        scoring = _measure(record, values, "scoring_error").mean(axis=0)
    return SharedErrors(scoring, scoring + np.nan_to_num(record.prediction.values.get("bayes_error_se", 0.0)))


@np.errstate(all="ignore")
def monte_carlo(record: Record, values: Floats) -> tuple[dict[str, np.ndarray], Notes]:
    """Return the columns along the curve, and the reasons to doubt them."""
    theory, risks = record.prediction, _measure(record, values, "risk")
    columns = {"median_risk": np.median(risks, axis=0), "diverged": np.isinf(risks).sum(axis=0)}
    for name in {"bayes_error", "train_loss"}.intersection(record.measures):
        columns[name], columns[f"{name}_se"] = mean_and_error(_measure(record, values, name))

    risk, risk_error = mean_and_error(risks)
    dominated = _dominated(risks, risk)
    if "bayes_error" in record.measures:
        losses = trial_test_losses(record, values)
        loss, loss_error = mean_and_error(losses)
        dominated |= _dominated(losses, loss)
    else:
        loss = risk + theory.values.get("bayes_error", np.nan)
        loss_error = np.where(np.isnan(loss), np.nan, risk_error)

    shared = shared_errors(record, values)
    risk_error = np.hypot(risk_error, np.where(np.isfinite(risk), shared.risk, 0))
    loss_error = np.hypot(loss_error, np.where(np.isfinite(loss), shared.test_loss, 0))
    columns |= {"empirical_risk": risk, "empirical_risk_se": risk_error}
    columns |= {"empirical_test_loss": loss, "empirical_test_loss_se": loss_error}

    def misses(mean: Floats, error: Floats, exact: str) -> np.ndarray:
        combined = np.hypot(error, np.nan_to_num(theory.curves.get(f"{exact}_se", 0.0)))
        gap = np.abs(mean - theory.curves.get(exact, np.nan))
        return (gap > 4 * combined + 1e-9 * mean + 1e-290) | (np.isinf(gap) & np.isfinite(mean))

    missed = misses(risk, risk_error, "exact_risk") | misses(loss, loss_error, "exact_test_loss")
    notes = [
        ("Some trials overflowed, and count as infinite risk.", np.isinf(risk) | np.isinf(loss)),
        ("One trial gives no standard error.", np.full(len(risk), len(risks) == 1)),
        ("A few trials dominate the mean, so it and its error can't be trusted.", dominated),
        ("The Monte Carlo mean misses the exact risk by over 4 errors, so it can't be trusted.", missed),
    ]
    doubted = np.logical_or.reduce([np.isnan(risk), *(where for _, where in notes)])
    columns["mc_reliable"] = ~doubted & theory.checked
    return columns, notes


def _dominated(values: Floats, mean: Floats) -> np.ndarray:
    """Say at each step whether the largest 5% of the trials, at most five, hold over half the sum."""
    count = len(values)
    few = min(5, -(-count // 20))
    return (np.sort(values, axis=0)[-few:].sum(axis=0) / (count * mean) > 0.5) & (count >= 5)
