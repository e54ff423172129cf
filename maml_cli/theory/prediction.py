"""Every theory column of one cell, with the reason for each that stays empty."""

import contextlib

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.model.cell import Cell, Scoring
from maml_cli.model.directions import directions
from maml_cli.model.prediction import Prediction
from maml_cli.theory import coverage
from maml_cli.theory.bounds import LOWER_BOUND_AFTER, bounds, meta_weights
from maml_cli.theory.constants import Constants, constants, printed_constants
from maml_cli.theory.exact import ExactRisk
from maml_cli.theory.moments import adapted_ratio, bayes_error, moments
from maml_cli.theory.stopping import UnknownValueError, first_crossing


def predict(cell: Cell, by_direction: bool = False, curves: bool = True) -> Prediction:
    """Return all that the theory says of a cell along its curve."""
    found = directions(cell.space)
    steps = cell.steps if curves else cell.steps[-1:]
    out = Prediction(steps, {"lambda_1": float(found.lam[0]), "trace": found.trace, "paper_conditions_met": False})
    with np.errstate(all="ignore"):
        if not cell.scoring is not Scoring.CLOSED_FORM:
            out.values["bayes_error"] = bayes_error(cell)
        elif not cell.trials:
            out.note("The Bayes error has no closed form here; it is sampled when trials > 0.")
        if not coverage.without_moments(cell):
            _add_stability(cell, out)
        exact = limits = None
        if reason := coverage.without_exact_risk(cell):
            out.note(f"No exact risk, bounds or stopping time are known for {reason}.")
        else:
            exact = ExactRisk(cell)
            _add_exact(exact, out)
            limits = _add_bounds(cell, out)
            if cell.epsilon is not None:
                _add_stopping_times(cell, cell.epsilon, exact, limits, out)
        if by_direction:
            out.directions = _directions(cell, exact)
    return out


def _add_stability(cell: Cell, out: Prediction) -> None:
    limit = out.values["alpha_stable"] = moments(cell).alpha_stable
    out.checked = cell.alpha < limit
    if cell.alpha >= limit:
        cause = f"alpha is not below alpha_stable = {limit:.4g}" if limit else "beta_tr is at least 1/lambda_1"
        out.note(f"Unstable: {cause}, so the risk grows without bound and a Monte Carlo mean can't be trusted.")


def _add_exact(exact: ExactRisk, out: Prediction) -> None:
    bias, variance, risk = exact.at(out.steps)
    out.curves.update(
        exact_bias=bias, exact_variance=variance, exact_risk=risk, exact_test_loss=risk + out.values["bayes_error"]
    )
    out.note("Exact values that are lost in rounding error are left out.", np.isnan(variance))


def _add_bounds(cell: Cell, out: Prediction) -> Constants | None:
    """Add the bounds' columns, and return their constants if the bounds hold."""
    if not coverage.outside_paper(cell):
        printed = printed_constants(cell)
        has_null = cell.spectrum.source is not None and directions(cell.space).lam[-1] == 0
        out.values["paper_conditions_met"] = bool(printed and cell.alpha < printed.alpha_max and not has_null)
    if reason := coverage.without_bounds(cell):
        out.note(f"The bounds don't cover {reason}.")
        return None
    limits = constants(cell)
    out.curves.update(bounds(cell, limits, out.steps))
    if limits is None:
        largest = 1 / out.values["lambda_1"]
        out.note(f"The printed bounds need |beta_tr| and |beta_te| below {largest:.4g}; bounds=tight doesn't.")
        return None
    out.values.update(vars(limits))
    if cell.alpha >= limits.alpha_max:
        out.note(f"The bounds need alpha below alpha_max = {limits.alpha_max:.4g}, such as alpha=0.9*alpha_max.")
        return None
    out.note(f"The lower bound needs more than {LOWER_BOUND_AFTER} steps.", out.steps <= LOWER_BOUND_AFTER)
    too_high = out.curves["lower_bound"] > out.curves["exact_risk"]
    out.note("The printed lower bound exceeds the exact risk here: it is wrong as printed.", too_high)
    return limits


def _add_stopping_times(cell: Cell, level: float, exact: ExactRisk, limits: Constants | None, out: Prediction) -> None:
    def bound(name: str, first: int) -> int | None:
        def curve(steps: Ints) -> Floats:
            return bounds(cell, limits, steps)[name]

        return first_crossing(curve, level, first, cell.T)

    times: dict[str, int | None] = {}
    with contextlib.suppress(UnknownValueError):
        times["stopping_time"] = exact.first_below(level)
    if not times:
        out.note("The stopping time is lost in rounding error.")
    if limits:
        # The lower bound counts as 0 up to step 10, so it can't rule those steps out. The exact risk can.
        early = (times.get("stopping_time") or np.inf) <= LOWER_BOUND_AFTER
        times["stopping_time_lower"] = 1 if early else bound("lower_bound", LOWER_BOUND_AFTER + 1)
        times["stopping_time_upper"] = bound("upper_bound", 1)
    out.values.update({name: time for name, time in times.items() if time})
    if late := [name for name, time in times.items() if not time]:
        out.note(f"After T, so left empty: {', '.join(late)}.")
    if limits and (times["stopping_time_lower"] or np.inf) > (times.get("stopping_time") or np.inf):
        out.note("The printed lower bound puts stopping_time_lower too late.")


def _directions(cell: Cell, exact: ExactRisk | None) -> dict[str, Floats]:
    at = None if coverage.without_moments(cell) else moments(cell)
    found = at.directions if at else directions(cell.space)
    table = {"k": found.k, "multiplicity": found.multiplicity, "lambda": found.lam}
    if at:
        table["h"] = at.h
    if not cell.scoring is not Scoring.CLOSED_FORM:
        table["h_te"] = found.lam * adapted_ratio(cell, found.lam)
    if at and not coverage.without_bounds(cell):
        table["xi"] = meta_weights(cell, at, cell.steps[-1:])[1][0]
    if exact:
        table["bias"], table["variance"] = exact.by_direction()
    return table
