"""From a command's words to a request. Hydra composes the config, once for the whole sweep."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from maml_cli.config import configs, overrides
from maml_cli.config.defaults import Layer, check_key, check_option, check_used, defaults, flattened
from maml_cli.config.overrides import FOLDER_KEYS
from maml_cli.config.sweep import make_jobs
from maml_cli.errors import InputError
from maml_cli.figures.choice import FigureChoice, as_key
from maml_cli.inputs.sources import path_key
from maml_cli.model.settings import GROUPS, SETTINGS, STEERING, TIE
from maml_cli.report.findings import check_finding
from maml_cli.request import Request

_HYDRA_FOLDERS = ("outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}", "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}")


@dataclass(frozen=True)
class Command:
    overrides: list[str]
    arguments: list[str]  # as typed, flags included
    multirun: bool = False
    config_dir: Path | None = None
    config_name: str = "config"
    values: dict[str, Any] = field(default_factory=dict)  # settings that need no parsing
    arrays: dict[tuple[str, str], Any] = field(default_factory=dict)


def make_request(command: Command) -> Request:
    config, multirun, axes = _compose(command)
    base = configs.as_dict(config)
    hydra = base.pop("hydra")
    cases = base.pop("cases", None) or [{}]
    if not isinstance(cases, list) or not all(isinstance(case, dict) for case in cases):
        raise InputError("cases must be a list of mappings, each with the settings of one job.")
    finding, copies = base.pop("finding", None), base.pop("inputs", [])
    base, cases = flattened(base), [flattened(case) for case in cases]
    for key in (key for layer in (base, *cases) for key in layer):
        if key.startswith("experiment."):
            raise InputError("A preset's first line must be: # @package _global_")
        check_key(key, f"In the config, {key}", overrides.KEYS)
    check_finding(finding)

    jobs = make_jobs(base, cases, axes, command.config_dir)
    steering = {key: jobs[0].settings[key] for key in STEERING}
    typed = FigureChoice.from_keys({key: jobs[0].settings.get(key) for key in axes})
    figure = typed.over(FigureChoice.from_keys(jobs[0].settings))
    chosen = {key: axes.get(key, [hydra[key.split(".")[1]]["dir"]])[0] for key in FOLDER_KEYS}
    folder = _folder(chosen, multirun, config, jobs[0].settings)
    jobs = [replace(job, settings={k: v for k, v in job.settings.items() if k in SETTINGS}) for job in jobs]
    check_used([job.settings for job in jobs])
    typed.check_present([job.settings for job in jobs], as_key)
    return Request(
        jobs=jobs,
        arguments=command.arguments,
        figure=figure,
        finding=finding,
        arrays=_saved_inputs(copies, command.config_dir, axes) | command.arrays,
        folder=folder,
        launcher=None if hydra["launcher"]["_target_"].endswith(".BasicLauncher") else hydra["launcher"],
        **{key: STEERING[key].check(key, value) for key, value in steering.items()},
    )


def _compose(command: Command) -> tuple[DictConfig, bool, dict[str, list[Any]]]:
    """Return the config, whether this is a sweep, and the values that each overridden key takes."""
    for_hydra = [text for text in command.overrides if overrides.is_for_hydra(text)]
    ours = [text for text in command.overrides if text not in for_hydra]
    presets = [overrides.parse(text, False).values[0] for text in ours if overrides.key_of(text) == "experiment"]
    if preset := command.values.get("experiment", presets[-1] if presets else None):
        check_option("experiment", preset, command.config_dir)
        for_hydra.append(f"experiment={preset}")
    config = configs.composed(command.config_name, for_hydra, command.config_dir)
    if not config.hydra.sweeper._target_.endswith(".BasicSweeper"):
        raise InputError("hydra/sweeper: only Hydra's basic sweeper is supported. Give the values to sweep.")

    params = configs.as_dict(config.hydra.sweeper)["params"] or {}
    multirun = command.multirun or config.hydra.mode == RunMode.MULTIRUN or bool(params)
    parsed = [overrides.parse(text, multirun) for text in (*(f"{k}={v}" for k, v in params.items()), *ours)]
    axes = {override.key: override.values for override in parsed}
    for key, value in command.values.items():
        check_key(key, key, overrides.KEYS)
        axes[key] = [value]
    axes.pop("experiment", None)
    for group in set(GROUPS) & set(axes):  # Hydra would merge a list of options into one
        axes[group] = [
            name for value in axes[group] for name in (value if isinstance(value, list) and value else [value])
        ]
    return config, multirun, axes


def _folder(chosen: Layer, multirun: bool, config: DictConfig, settings: Layer) -> Path | None:
    """Return the folder that the user chose. Either of Hydra's two keys serves a run or a sweep."""
    for key in FOLDER_KEYS[::-1] if multirun else FOLDER_KEYS:
        if chosen[key] not in (None, *_HYDRA_FOLDERS):
            text = TIE.sub(lambda tie: str(settings.get(tie[1])), str(chosen[key]))
            try:
                config.hydra.run.dir = text.replace("${hydra.job.override_dirname}", _dirname(settings))
                return Path(config.hydra.run.dir).expanduser()
            except OmegaConfBaseException as error:
                raise InputError(f"{key}={chosen[key]}: {str(error).splitlines()[0]}.") from None
    return None


def _dirname(settings: Layer) -> str:
    changed = (key for key in sorted(SETTINGS) if key in settings and settings[key] != defaults().get(key))
    return ",".join(f"{key}={settings[key]}" for key in changed).replace("/", "_").replace(" ", "")


def _saved_inputs(copies: Any, user_dir: Path | None, typed: Layer) -> dict[tuple[str, str], Any]:
    """Return the copies of input files that a replay config names, unless a path was typed anew."""
    try:
        return {
            tuple(entry[part] for part in ("group", "path", "column") if part in entry): np.load(
                Path(user_dir or "", entry["copy"]), mmap_mode="r"
            )
            for entry in copies
            if path_key(entry["group"]) not in typed
        }
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"inputs: a saved input can't be read ({error}). Restore the inputs folder.") from None
