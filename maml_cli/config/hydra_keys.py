"""Hydra's own keys. Each is honoured here, or refused."""

import hashlib
import os
from collections.abc import Callable
from typing import Any, NoReturn

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maml_cli.config import configs
from maml_cli.config.defaults import Layer, flattened
from maml_cli.config.interpolation import Scope, escaped
from maml_cli.config.overrides import FOLDER_KEYS, key_of
from maml_cli.errors import InputError
from maml_cli.request import RUN_FOLDER, Request

_HONOURED = (
    *FOLDER_KEYS,
    "hydra.mode",
    "hydra.launcher.",
    "hydra.sweeper.params",
    "hydra.job.name",
    "hydra.job.config.",
)
# Hydra writes these itself, so only a typed value shows that the user meant something.
_WRITTEN = (
    "hydra.runtime",
    "hydra.overrides",
    "hydra.searchpath",
    "hydra.job.override_dirname",
    "hydra.job.config_name",
)
_ADVICE = {
    "hydra.sweep.subdir": "a sweep is one table in one folder. Name it with hydra.sweep.dir",
    "hydra.job.chdir": "a run never changes directory. Leave it out",
    "hydra.output_subdir": "the config is saved as replay.yaml in the run's folder. Leave it out",
    "hydra.job.env_": "jobs inherit the command's environment. Set the variable there",
    "hydra.sweeper": "only the params of Hydra's basic sweeper are supported. Give the values to sweep",
    "hydra.searchpath": "give the folder with --config-dir",
}
# Launchers' keys that would be ignored, or would run each job several times over, and the values that they may have.
_FIXED = {"backend": (None, "loky"), "prefer": ("processes",), "nodes": (1,), "tasks_per_node": (1,)}
_DEFAULT_FOLDERS = ("outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}", "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}")
_LONGEST_DIRNAME = 150  # bytes, which leaves room for the user's own words


def check_typed(word: str) -> None:
    """Refuse an override whose effect the composed config wouldn't show."""
    if word.startswith("~") or key_of(word).startswith(_WRITTEN):
        _refuse(key_of(word))


def _refuse(key: str) -> NoReturn:
    advice = next((text for start, text in _ADVICE.items() if key.startswith(start)), None)
    raise InputError(f"{key}: {advice or 'maml-run does not let this key of Hydra change. Leave it out'}.")


def check_honoured(hydra: dict[str, Any]) -> None:
    """Refuse any key that differs from what a run does, unless it is one that a run follows."""
    choices = hydra["runtime"]["choices"]
    silenced = [
        f"hydra.{log}"
        for log in ("job_logging", "hydra_logging")
        if choices.get(f"hydra/{log}") in ("none", "disabled")
    ]
    given, usual = flattened({"hydra": hydra}), flattened({"hydra": configs.plain_hydra_node()})
    changed = [key for key in given | usual if given.get(key) != usual.get(key)]
    for key in changed:
        if not key.startswith((*_HONOURED, *_WRITTEN, *silenced)):
            _refuse(key)
    for key in changed:
        if key.startswith("hydra.launcher.") and _is_basic(hydra):
            raise InputError(f"{key}: the default launcher has no settings. Choose another with hydra/launcher.")


def _is_basic(hydra: dict[str, Any]) -> bool:
    return not hydra["launcher"] or str(hydra["launcher"].get("_target_", ".BasicLauncher")).endswith(".BasicLauncher")


def override_dirname(hydra: dict[str, Any], typed: dict[str, list[Any]]) -> str:
    """Name a whole run or sweep after the settings that were typed, in one name that a folder can have."""
    style = hydra["job"]["config"]["override_dirname"]
    words = (
        key + style["kv_sep"] + ",".join(map(str, typed[key])).replace(", ", ",")
        for key in sorted(typed.keys() - set(style["exclude_keys"]))
    )
    name = style["item_sep"].join(words).translate(str.maketrans("/\\*:", "__x_", " '$")) or "defaults"
    if len(encoded := os.fsencode(name)) > _LONGEST_DIRNAME:
        return f"{encoded[: _LONGEST_DIRNAME - 9].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()[:8]}"
    return name


def folder_key(hydra: dict[str, Any], typed: Layer, multirun: bool) -> str | None:
    """Return the key that names the run's folder, if any does. Either of Hydra's two serves a run or a sweep."""
    preferred = FOLDER_KEYS[::-1] if multirun else FOLDER_KEYS
    keys = [key for key in preferred if key in typed] or preferred
    return next((key for key in keys if folder_text(hydra, key) not in (None, *_DEFAULT_FOLDERS)), None)


def folder_text(hydra: dict[str, Any], key: str) -> Any:
    return hydra[key.split(".")[1]]["dir"]


def names_folder(config: DictConfig, base: Layer) -> bool:
    """Say whether the config names a folder, apart from what was typed."""
    texts = [configs.as_dict(config.hydra[mode])["dir"] for mode in ("run", "sweep")]
    return any(text not in (None, *_DEFAULT_FOLDERS) for text in (*texts, *map(base.get, FOLDER_KEYS)))


def launcher(typed_node: DictConfig, hydra: dict[str, Any], lookup: Callable[[str], str]) -> dict[str, Any] | None:
    """Return the launcher's settings with every interpolation resolved, or None if the jobs run in this process."""
    if _is_basic(hydra):
        return None
    runtime = hydra["runtime"] | {"output_dir": RUN_FOLDER}
    scope = Scope(hydra | {"run": {"dir": RUN_FOLDER}, "sweep": {"dir": RUN_FOLDER}, "runtime": runtime}, lookup)
    for name, written in hydra["launcher"].items():
        key = f"hydra.launcher.{name}"
        if written == "${hydra.sweep.dir}/.submitit/%j":  # submitit's default
            written = f"{RUN_FOLDER}/launcher/.submitit/%j"
        try:
            typed_node[name] = escaped(scope.resolve(key, written))  # converts text to the key's own type
            allowed = name not in _FIXED or typed_node[name] in _FIXED[name]
        except OmegaConfBaseException as error:
            raise InputError(f"{key}={written}: {str(error).splitlines()[0]}.") from None
        if not allowed:
            raise InputError(f"{key}={written}: a job is one process, so this can only be {_FIXED[name][-1]}.")
    node: Any = OmegaConf.to_container(typed_node, resolve=True)
    return node


def shown(hydra: dict[str, Any], request: Request, choices: Layer) -> dict[str, Any]:
    """Return the part of Hydra's node that a run follows, with the values that it takes."""
    folder = {"dir": request.folder and str(request.folder)}
    return {
        "run": folder,
        "sweep": dict(folder),
        "mode": hydra["mode"] and hydra["mode"].name,
        "launcher": request.launcher or hydra["launcher"],
        "sweeper": hydra["sweeper"],
        "job": {key: hydra["job"][key] for key in ("name", "override_dirname", "config")},
        "runtime": {"cwd": hydra["runtime"]["cwd"], "choices": hydra["runtime"]["choices"] | choices},
    }
