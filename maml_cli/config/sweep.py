"""Makes a sweep's jobs, by layering the config, its cases and the overrides.

All jobs are known and checked before any of them runs, and no later edit to a file can reach them.
"""

import os
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from maml_cli.config import configs
from maml_cli.config.defaults import (
    Layer,
    check_key,
    check_option,
    check_parameters,
    checked_value,
    defaults,
    family_defaults,
    flattened,
    is_parameter,
    overlaid,
)
from maml_cli.config.interpolation import CHOICES
from maml_cli.grid.axes import check_size, combinations
from maml_cli.model.settings import GROUPS, group_keys
from maml_cli.request import Job


@dataclass(frozen=True)
class Sweep:
    """The layers of a sweep, lowest first. It has a job for each case and each combination of the typed values."""

    base: Layer
    cases: list[Layer]
    typed: dict[str, list[Any]]
    cases_are_typed: bool  # as a Python call's are; a case then wins over the values that all cases share
    user_dir: Path | None

    def jobs(self, choices: dict[str, Any]) -> list[Job]:
        """Return the jobs, each with all keys and its interpolations as written. `choices` are Hydra's."""
        option = cache(partial(_option, self.user_dir))

        def apply(settings: Layer, layer: Layer) -> Layer:
            named = {group: layer[group] for group in GROUPS if group in layer}
            # The user's own file counts as another family, even under the name of the present one.
            renewed = {group: None for group, name in named.items() if _is_users(self.user_dir, group, name)}
            settings = overlaid(settings | renewed, layer, lambda group, name: option(group, str(name)))
            return settings | {CHOICES[group]: name for group, name in named.items()}

        start = apply(defaults(), self.base)
        for group in GROUPS:
            own_file = _is_users(self.user_dir, group, choices.get(group))
            start[CHOICES[group]] = choices[group] if own_file else start[group]
        cases = [case | families for case in self.cases for families in combinations(_family_axes(case))]
        axes = self.typed | _family_axes({group: self.typed[group] for group in GROUPS if group in self.typed})
        check_size([[len(cases), *map(len, axes.values())]])
        started = [start if self.cases_are_typed else apply(start, case) for case in cases]
        on_top = cases if self.cases_are_typed else [{}] * len(cases)

        jobs = []
        for typed in combinations(axes):
            families = {group: typed[group] for group in GROUPS if group in typed}
            chosen = [apply(settings, families | top) for settings, top in zip(started, on_top, strict=True)]
            for key in filter(is_parameter, typed):  # it may suit only some of the cases, but it must suit one
                check_parameters({key: typed[key]}, next((each for each in chosen if key in each), chosen[0]))
            for case, top, settings in zip(cases, on_top, chosen, strict=True):
                given = typed | top
                settings |= {
                    k: v for k, v in given.items() if k not in GROUPS and (k in settings or not is_parameter(k))
                }
                own = {key: value for key, value in (case | given).items() if key in case or len(axes[key]) > 1}
                label = " ".join(f"{key}={value}".replace(", ", ",") for key, value in own.items())
                jobs.append(Job(settings, label, file_may_set_d="d" not in given))
        return jobs


def _family_axes(layer: Layer) -> dict[str, list[Any]]:
    """Return the families that a layer names. A list of them makes jobs, since each has its own parameters."""

    def names(value: Any) -> list[Any]:
        return [name for item in value for name in names(item)] if isinstance(value, list) and value else [value]

    return {group: names(layer[group]) for group in GROUPS if group in layer}


def _is_users(user_dir: Path | None, group: str, name: Any) -> bool:
    return user_dir is not None and os.path.isfile(user_dir / group / f"{name}.yaml")  # noqa: PTH113 (never raises)


def _option(user_dir: Path | None, group: str, name: str) -> Layer:
    """Return the family and the parameters that `group=name` chooses."""
    check_option(group, name, user_dir)
    own = {group: name}
    if _is_users(user_dir, group, name):
        config = configs.as_dict(configs.composed(f"{group}/{name}", [], user_dir))
        own |= flattened({key: value for key, value in config.items() if key != "hydra"})
    family = family_defaults(group, own[group])
    for key in own:
        check_key(key, f"In {group}/{name}.yaml, {key}", group_keys(group))
    check_parameters(own, family)
    return family | {key: checked_value(key, value) for key, value in own.items()}
