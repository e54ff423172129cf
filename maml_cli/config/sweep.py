"""Multiplies a sweep out into jobs, by layering the config, its cases and the overrides.

All jobs are known and checked before any of them runs, and no later edit to a file can reach them.
"""

from functools import cache, partial
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maml_cli.config import configs
from maml_cli.config.defaults import (
    Layer,
    check_key,
    check_option,
    check_parameters,
    defaults,
    family_defaults,
    flattened,
    is_parameter,
    overlaid,
    with_d_from_file,
)
from maml_cli.config.overrides import FOLDER_KEYS
from maml_cli.errors import InputError
from maml_cli.grid.axes import check_size, combinations
from maml_cli.model.settings import GROUPS, TIE
from maml_cli.request import Job


def make_jobs(base: Layer, cases: list[Layer], axes: dict[str, list[Any]], user_dir: Path | None) -> list[Job]:
    """Return a job for each case and each combination of the values in `axes`."""
    check_size([[len(cases), *map(len, axes.values())]])
    option = cache(partial(_option, user_dir))

    def apply(settings: Layer, layer: Layer) -> Layer:
        # The user's own file counts as another family, even under the name of the present one.
        renewed = {g: None for g in GROUPS if user_dir and g in layer and _is_users(user_dir, g, layer[g])}
        return overlaid(settings | renewed, layer, lambda group, name: option(group, str(name)))

    start = apply(defaults(), base)
    started = [apply(start, case) for case in cases]
    jobs = []
    for typed in combinations(axes):
        chosen = [apply(settings, {g: typed[g] for g in GROUPS if g in typed}) for settings in started]
        # A parameter may suit only some of a preset's cases, but it must suit one.
        check_parameters(typed, next((s for s in chosen if all(k in s for k in typed if is_parameter(k))), chosen[0]))
        for case, settings in zip(cases, chosen, strict=True):
            settings |= {k: v for k, v in typed.items() if k not in GROUPS and (k in settings or not is_parameter(k))}
            settings = {key: _interpolated(key, value) for key, value in settings.items()}
            own = {key: value for key, value in (case | typed).items() if key in case or len(axes[key]) > 1}
            label = " ".join(f"{key}={value}".replace(", ", ",") for key, value in own.items())
            jobs.append(Job(settings if "d" in typed else with_d_from_file(settings), label, "d" not in typed))
    return jobs


def _is_users(user_dir: Path | None, group: str, name: Any) -> bool:
    return user_dir is not None and (user_dir / group / f"{name}.yaml").is_file()


def _option(user_dir: Path | None, group: str, name: str) -> Layer:
    """Return the family and the parameters that `group=name` chooses."""
    check_option(group, name, user_dir)
    own = {group: name}
    if _is_users(user_dir, group, name):
        own |= flattened({group: configs.as_dict(configs.composed(f"{group}/{name}", [], user_dir)[group])})
    family = family_defaults(group, own[group])
    for key in own:
        check_key(key, f"In {group}/{name}.yaml, {key}")
    check_parameters(own, family)
    return family | own


def _interpolated(key: str, value: Any) -> Any:
    """Resolve interpolations such as ${oc.env:HOME}. Ties between settings wait for their cell."""
    if isinstance(value, list):
        return [_interpolated(key, item) for item in value]
    if key in FOLDER_KEYS or not isinstance(value, str) or "${" not in TIE.sub("", value):
        return value
    try:
        return OmegaConf.create({"value": TIE.sub(r"\\\g<0>", value)}).value
    except OmegaConfBaseException as error:
        raise InputError(f"{key}={value}: {str(error).splitlines()[0]}. Check the name inside ${{…}}.") from None
