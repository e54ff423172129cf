"""The stability limit, and whether the theory can vouch for a cell's Monte Carlo mean."""

from maml_cli.model.cell import Cell, Scoring
from maml_cli.theory import coverage, rare_events
from maml_cli.theory.estimated_limit import estimated_limit
from maml_cli.theory.moments import alpha_stable


def stability_limit(cell: Cell) -> float:
    """Return alpha_stable, if coverage.without_stability allows. A pool takes that of fresh tasks."""
    return estimated_limit(cell) if cell.space.population else alpha_stable(cell)


def doubt(cell: Cell, limit: float | None, has_exact_risk: bool) -> str | None:
    """Say why the trials' mean may be far off although they look calm, or return None if that is ruled out.

    Beside an exact risk the mean is checked against it, so a stable or decaying step is enough.
    """
    if reason := coverage.without_checks(cell):
        return f"Nothing checks the Monte Carlo mean for {reason}."
    if cell.scoring is Scoring.TEST_TASKS:
        if rare_events.test_tasks_matter(cell):
            return "Test tasks too rare to be sampled may carry the mean, so it can't be trusted. Lower beta_te."
    elif cell.scoring is Scoring.SAMPLED_MOMENTS and coverage.without_test_moments(cell):
        return "So the trials can't be scored either. Lower beta_te or inner_steps, or raise m or moment_samples."
    if cell.method.direct:
        return rare_events.least_squares_doubt(cell)
    if limit is None:
        return "With no stability limit, nothing checks the Monte Carlo mean."
    if has_exact_risk and (cell.alpha < limit or not cell.step_schedule.constant):
        return None
    if not cell.alpha < limit / 2:
        return (
            f"With no exact risk, the Monte Carlo mean is trusted only for alpha below {limit / 2:.4g}, half the limit."
        )
    if cell.space.population and rare_events.training_tasks_matter(cell):
        return "Training tasks too rare to be sampled may carry the mean, so it can't be trusted. Lower beta_tr."
    if cell.task_pool and rare_events.pools_may_diverge(cell):
        return "SGD may diverge on rare pools, which would carry the mean, so it can't be trusted. Lower alpha."
    return None
