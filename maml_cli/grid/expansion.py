"""Multiplies each job's lists out into cells."""

import contextlib
import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from maml_cli.errors import InputError
from maml_cli.grid.checks import check_cell
from maml_cli.grid.resolution import Inputs, Resolver, check_formula, is_formula, naming
from maml_cli.inputs import formula
from maml_cli.model.cell import Cell
from maml_cli.model.laws import LAWS, Dependent
from maml_cli.model.optimisers import SOLVERS
from maml_cli.model.settings import SETTINGS, group_keys
from maml_cli.request import MAX_CELLS, Job


@dataclass(frozen=True)
class Point:
    """A cell, with the formulas that gave it and the number of its job."""

    cell: Cell
    formulas: dict[str, str]
    job: int


def expand(jobs: list[Job], inputs: Inputs) -> list[Point]:
    """Return every distinct cell. Their order is the same for lists as for a sweep."""
    grids, count = [], 0
    for job in jobs:
        grids.append({key: _items(key, job.settings[key]) for key in SETTINGS if key in job.settings})
        count += math.prod(map(len, grids[-1].values()))
        if count > MAX_CELLS:
            raise InputError(
                f"The grid has {count:,} cells or more, and the limit is {MAX_CELLS:,}. "
                "Split it into several runs and merge them with maml-report."
            )

    ranks: dict[str, dict[Any, int]] = {key: {} for key in SETTINGS}
    found: dict[tuple, tuple[dict[str, Any], int]] = {}
    for number, grid in enumerate(grids):
        for values in product(*grid.values()):
            given = _with_feature_spectrum(dict(zip(grid, values, strict=True)))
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
        own = {"spectrum": law.spectrum} | ({"d": None} if law.setting == "data_path" else own)
    return {key: value for key, value in given.items() if key not in unread} | own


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
        items = None if "${" in value else formula.expand(value)
    checked = []
    for item in items or [value.strip()]:
        if isinstance(item, str):
            check_formula(key, item)
        else:
            item = setting.check_rounded(key, item, value)
        checked.append(item)
    return checked
