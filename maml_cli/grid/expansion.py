"""Multiplies each job's lists out into cells."""

import contextlib
from dataclasses import dataclass
from typing import Any

from maml_cli.config.defaults import with_d_from_file
from maml_cli.errors import InputError
from maml_cli.grid.axes import check_size, combinations
from maml_cli.grid.checks import check_cell
from maml_cli.grid.resolution import Resolver, check_formula, is_formula, naming
from maml_cli.inputs import formula
from maml_cli.inputs.sources import Inputs
from maml_cli.model.cell import Cell
from maml_cli.model.laws import LAWS, Dependent
from maml_cli.model.optimisers import SOLVERS
from maml_cli.model.settings import SETTINGS, group_keys
from maml_cli.request import Job


@dataclass(frozen=True)
class Point:
    """A cell, with the formulas that gave it and the number of its job."""

    cell: Cell
    formulas: dict[str, str]
    job: int


def expand(jobs: list[Job], inputs: Inputs) -> list[Point]:
    """Return every distinct cell. Their order is the same for lists as for a sweep."""
    check_size((_length(key, value) for key, value in job.settings.items()) for job in jobs)
    spread: dict[tuple[str, str], list[Any]] = {}  # a sweep's jobs share most of their values

    def items(key: str, value: Any) -> list[Any]:
        if (key, repr(value)) not in spread:
            spread[key, repr(value)] = _items(key, value)
        return spread[key, repr(value)]

    ranks: dict[str, dict[Any, int]] = {key: {} for key in SETTINGS}
    found: dict[tuple, tuple[dict[str, Any], int]] = {}
    for number, job in enumerate(jobs):
        for given in combinations({key: items(key, job.settings[key]) for key in SETTINGS if key in job.settings}):
            given = _with_feature_spectrum(with_d_from_file(given) if job.file_may_set_d else given)
            order = tuple(seen.setdefault(given.get(key), len(seen)) for key, seen in ranks.items())
            found.setdefault(order, (given, number))

    # Tuning is slow, so the cells that need none are checked first.
    points = {}
    for order in sorted(found, key=lambda order: ("best" in str(found[order][0].get("alpha")), order)):
        given, number = found[order]
        cell = Resolver(given, inputs).cell()
        check_cell(cell)
        points[order] = Point(cell, {key: text for key, text in given.items() if is_formula(key, text)}, number)
    return [points[order] for order in sorted(points)]


def _with_feature_spectrum(given: dict[str, Any]) -> dict[str, Any]:
    law, unread = LAWS[given["data"]], set(SOLVERS[given["solver"]].unread)
    own: dict[str, Any] = {"data_path": None}
    if isinstance(law, Dependent):
        unread |= set(group_keys("spectrum"))
        own = {"spectrum": law.spectrum} | ({} if law.setting == "data_path" else own)
    return {key: value for key, value in given.items() if key not in unread} | own


def _length(key: str, value: Any) -> int:
    """Count a setting's values, repeats included, without making them."""
    if isinstance(value, list):
        return max(1, sum(_length(key, item) for item in value))
    if not (isinstance(value, str) and SETTINGS[key].numeric) or "${" in value:
        return 1
    with naming(key, value):
        return formula.length(value)


def _items(key: str, value: Any) -> list[Any]:
    """Return a setting's distinct values: checked, apart from formulas, which wait for their cell."""
    if key == "d" and value is None:  # the spectrum's file sets it
        return [None]
    values = value if isinstance(value, list) else [value]
    if not values:
        raise InputError(f"{key}=[]: a list needs at least one value.")
    return list(dict.fromkeys(item for value in values for item in _spread(key, value)))


def _spread(key: str, value: Any) -> list[Any]:
    setting = SETTINGS[key]
    if setting.numeric and isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = int(value) if value.isdecimal() else float(value)
    if not is_formula(key, value):
        value = setting.check(key, value)
        if key.endswith(".expr"):
            check_formula(key, value, ["k", "d"])
        return [value]
    if not setting.numeric:
        return [value]
    with naming(key, value):
        formula.check_commas(value)
        items = None if "${" in value else formula.expand(value)
    checked = []
    for item in items or [value.strip()]:
        if isinstance(item, str):
            check_formula(key, item)
        else:
            item = setting.check_rounded(key, item, value)
        checked.append(item)
    return checked
