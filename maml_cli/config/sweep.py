"""Multiplies a sweep out into jobs, by layering the config, its cases and the overrides.

All jobs are known and checked before any of them runs, and no later edit to a file can reach them.
"""

import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maml_cli.config import configs, overrides
from maml_cli.config.overrides import FOLDER_KEYS
from maml_cli.errors import InputError
from maml_cli.model.settings import GROUPS, SETTINGS, TIE, group_keys
from maml_cli.request import MAX_CELLS, Job

Layer = dict[str, Any]


def make_jobs(base: Layer, cases: list[Layer], axes: dict[str, list[Any]], user_dir: Path | None) -> list[Job]:
    """Return a job for each case and each combination of the values in `axes`."""
    if len(cases) * math.prod(map(len, axes.values())) > MAX_CELLS:
        raise InputError(f"The sweep has more than {MAX_CELLS:,} jobs. Split it into several runs.")
    families = _Families(user_dir)
    start = families.apply(configs.defaults(), base)
    started = [families.apply(start, case) for case in cases]
    jobs = []
    for values in product(*axes.values()):
        typed = dict(zip(axes, values, strict=True))
        chosen = [families.apply(settings, {g: typed[g] for g in GROUPS if g in typed}) for settings in started]
        # A parameter may suit only some of a preset's cases, but it must suit one.
        _check_parameters(typed, next((s for s in chosen if all(k in s for k in typed if _is_parameter(k))), chosen[0]))
        for case, settings in zip(cases, chosen, strict=True):
            settings |= {k: v for k, v in typed.items() if k not in GROUPS and (k in settings or not _is_parameter(k))}
            if settings["spectrum"] == "file" and "d" not in typed and settings["data"] != "random_features":
                settings["d"] = None
            own = {key: value for key, value in (case | typed).items() if key in case or len(axes[key]) > 1}
            label = " ".join(f"{key}={value}".replace(", ", ",") for key, value in own.items())
            jobs.append(Job({key: _interpolated(key, value) for key, value in settings.items()}, label))
    return jobs


def _is_parameter(key: str) -> bool:
    return "." in key and key in SETTINGS


def _check_parameters(layer: Layer, settings: Layer) -> None:
    for key in filter(_is_parameter, layer):
        if key not in settings:
            group = key.partition(".")[0]
            own = [name for name in group_keys(group)[1:] if name in settings]
            owners = [name for name in configs.options(group) if key in configs.family_defaults(group, name)]
            raise InputError(
                f"{key}={layer[key]}: {group}={settings[group]} takes only {', '.join(own)}. "
                f"{key} belongs to {group}={' or '.join(owners)}."
            )


class _Families:
    """Applies layers of settings. Choosing another family drops the old one's parameters."""

    def __init__(self, user_dir: Path | None) -> None:
        self._user_dir = user_dir
        self._options: dict[tuple[str, str], Layer] = {}

    def apply(self, settings: Layer, layer: Layer) -> Layer:
        settings = dict(settings)
        for group in GROUPS:
            if layer.get(group, settings[group]) != settings[group] or self._is_users(group, layer.get(group)):
                option = self._option(group, layer[group])
                settings = {key: value for key, value in settings.items() if key not in group_keys(group)} | option
        _check_parameters(layer, settings)
        return settings | {key: value for key, value in layer.items() if key not in GROUPS}

    def _is_users(self, group: str, name: Any) -> bool:
        return self._user_dir is not None and (self._user_dir / group / f"{name}.yaml").is_file()

    def _option(self, group: str, name: Any) -> Layer:
        if (group, str(name)) not in self._options:
            configs.check_option(group, name, self._user_dir)
            own = {group: name}
            if self._is_users(group, name):
                own |= configs.flattened(
                    {group: configs.as_dict(configs.composed(f"{group}/{name}", [], self._user_dir)[group])}
                )
            family = configs.family_defaults(group, own[group])
            for key in own:
                overrides.check_key(key, f"In {group}/{name}.yaml, {key}")
            _check_parameters(own, family)
            self._options[group, name] = family | own
        return self._options[group, name]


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


def check_used(jobs: list[Job]) -> None:
    """Refuse a changed setting that no cell would read."""
    defaults, laws = configs.defaults(), {str(law) for job in jobs for law in np.ravel(job.settings["data"])}
    for settings in (job.settings for job in jobs):
        if "random_features" not in laws and settings["input_dim"] != defaults["input_dim"]:
            raise InputError(f"input_dim={settings['input_dim']}: only data=random_features has inputs. Add that.")
        for key in group_keys("spectrum"):
            if laws == {"random_features"} and settings.get(key) != defaults.get(key):
                raise InputError(
                    f"{key}={settings[key]}: data=random_features brings its own spectrum. Leave {key} out."
                )
