"""Which theory holds for which process. Each function gives the reason why it doesn't, or None."""

from maml_cli.model.cell import Cell


def without_moments(cell: Cell) -> str | None:
    """Say what keeps h, M and π, and so the stability limit, from being known."""
    if cell.learner not in ("maml", "fomaml"):
        return f"learner={cell.learner}"
    if cell.adaptation or cell.test_adaptation or cell.momentum or cell.weight_decay or cell.schedule != "constant":
        return "this adaptation or optimiser"
    if cell.inner_steps > 1:
        return "several inner steps"
    if cell.data != "gaussian":
        return f"data={cell.data}"
    return "a task pool" if cell.task_pool else None


def without_exact_risk(cell: Cell) -> str | None:
    return without_moments(cell) or ("iterate=tail" if cell.iterate == "tail" else None)


def without_bounds(cell: Cell) -> str | None:
    return without_exact_risk(cell) or _outside_paper(cell, batches_allowed=cell.bounds == "tight")


def outside_paper(cell: Cell) -> str | None:
    """Say how the process differs from the one that the paper studies."""
    return without_exact_risk(cell) or _outside_paper(cell, batches_allowed=False)


def _outside_paper(cell: Cell, batches_allowed: bool) -> str | None:
    if cell.learner != "maml":
        return f"learner={cell.learner}"
    if cell.iterate != "average":
        return f"iterate={cell.iterate}"
    return None if batches_allowed or cell.meta_batch == 1 else "a meta-batch with bounds=paper"
