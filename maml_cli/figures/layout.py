"""Decides what a figure shows: its x axis, its lines, its panels and its quantities."""

from dataclasses import dataclass

from maml_cli.figures.choice import FigureChoice
from maml_cli.inputs import formula
from maml_cli.model.settings import GROUPS, SETTINGS
from maml_cli.store.records import Record

# Quantities that stand for several columns. Any other is a column or a formula of columns.
COMPOSITES = {
    "risk": ["empirical_risk", "exact_risk", "bias_bound", "variance_bound", "lower_bound", "upper_bound"],
    "test_loss": ["empirical_test_loss", "exact_test_loss"],
    "stopping_time": ["stopping_time_lower", "stopping_time", "stopping_time_upper"],
}


@dataclass(frozen=True)
class Layout:
    x: str
    lines: list[str]
    panels: list[str]
    quantities: list[str]
    curves: bool  # whether x runs along the learning curves, and not from cell to cell


def bayes_error_moves(records: list[Record]) -> bool:
    """Say whether the cells differ in how they adapt at test time, so that only their test losses compare."""
    keys = ("beta_te", "m", "learner", "inner_steps")
    return any(len({record.settings[key] for record in records}) > 1 for key in keys)


def choose(records: list[Record], axes: list[str], choice: FigureChoice) -> Layout:
    """Fill in what the user left open, so that no two cells fall on one point of one line."""
    given = [record.given for record in records]
    counts = {key: len({cell.get(key) for cell in given}) for key in axes}
    lines, panels = list(choice.lines or []), list(choice.panels or [])

    def worth_as_x(key: str) -> tuple:
        is_number = SETTINGS[key].numeric and all(record.settings.get(key) is not None for record in records)
        return key != "seed", is_number and counts[key] > 2, counts[key], is_number

    free = [key for key in axes if key not in lines + panels]
    shared = [key for key in free if all(key in cell for cell in given)]
    x = choice.x or max(shared, key=worth_as_x, default="step")
    free = [key for key in free if key != x]
    curves = "step" in formula.names(x)
    if x not in axes and not curves and free:  # x follows from a swept setting, as a formula does
        free.remove(max(free, key=lambda key: (key in formula.names(x), worth_as_x(key))))

    # A family's parameters go wherever the family goes.
    attached = [key for key in free if "." in key and key.partition(".")[0] in set(GROUPS) & set(axes) - {x}]
    free = sorted((key for key in free if key not in attached), key=lambda key: -counts[key])
    if choice.lines is None and free:
        lines.append(free.pop(0))
    (panels if choice.panels is None else lines).extend(free)
    for key in attached:
        (panels if key.partition(".")[0] in panels else lines).append(key)

    quantities = ["risk"]
    if bayes_error_moves(records):
        quantities.append("test_loss")
    if any("train_loss" in record.measures and record.trials for record in records):
        quantities.append("train_loss")
    if not curves and any("stopping_time" in record.prediction.values for record in records):
        quantities.append("stopping_time")
    return Layout(x, lines, panels, choice.columns or quantities, curves)
