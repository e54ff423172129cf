"""Finds and composes the YAML configs, leaving any surrounding Hydra program as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir, version
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maml_cli.errors import InputError, suggestion
from maml_cli.model.settings import GROUPS

_PACKAGE = Path(__file__).parents[1]
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # a wheel, or a checkout
HYDRA_VERSION = "1.3"

_LOCK = threading.Lock()
_LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_local": "slurm", "submitit_slurm": "slurm"}


def options(group: str, user_dir: Path | None = None) -> list[str]:
    return sorted({path.stem for root in (BUILT_IN, user_dir or BUILT_IN) for path in (root / group).glob("*.yaml")})


def check_option(group: str, name: Any, user_dir: Path | None = None) -> None:
    if name not in (known := options(group, user_dir)):
        hint = suggestion(str(name), known, "Choose from " + ", ".join(known) + ".")
        raise InputError(f"{group}={name}: there is no such {group}. {hint}")


def flattened(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested values under dotted keys. A group's `name` goes under the group's own key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix[:-1] if key == "name" and prefix[:-1] in GROUPS else f"{prefix}{key}"] = value
    return flat


def as_dict(config: Any) -> dict[str, Any]:
    """Return a config's content with its interpolations as they are written."""
    content: Any = OmegaConf.to_container(config)
    return content


@cache
def family_defaults(group: str, family: str) -> dict[str, Any]:
    check_option(group, family)
    return flattened({group: as_dict(OmegaConf.load(BUILT_IN / group / f"{family}.yaml"))})


@cache
def _built_in() -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return config.yaml's own keys, and the groups of its defaults list."""
    config = as_dict(OmegaConf.load(BUILT_IN / "config.yaml"))
    return config, [entry for entry in config.pop("defaults") if isinstance(entry, dict)]


def defaults() -> dict[str, Any]:
    """Return the built-in value of every key, which fills any gap in a user's config."""
    values = dict(_built_in()[0])
    for entry in _built_in()[1]:
        for group in entry.keys() & GROUPS:
            values |= family_defaults(group, entry[group])
    return values


def _find(name: str, user_dir: Path | None) -> Path:
    file = f"{name.removesuffix('.yaml')}.yaml"
    if user_dir and not user_dir.is_dir():
        raise InputError(f"--config-dir {user_dir}: there is no such folder.")
    if user_dir and (user_dir / file).is_file():
        return user_dir / file
    if user_dir and (user_dir / "replay.yaml").is_file():
        raise InputError(f"--config-dir {user_dir}: this is a run's folder, with no {file}. Replay it with -cn replay.")
    if not (BUILT_IN / file).is_file():
        where = f"{user_dir} has no {file}" if user_dir else "give its folder with --config-dir"
        raise InputError(f"--config-name {name}: {where}.")
    return BUILT_IN / file


def register_root(name: str, overrides: list[str], user_dir: Path | None) -> str:
    """Register a primary config that loads `name`, from the user's folder if it is there, else from ours.

    Hydra's own --config-dir searches in the other order, so a built-in file would silently win.
    """
    path, entries = _find(name, user_dir), list[Any]([name.removesuffix(".yaml")])
    if any(text.startswith("experiment=") for text in overrides) and "defaults" not in OmegaConf.load(path):
        *groups, experiment = _built_in()[1]  # a preset needs the groups that this config leaves out
        entries = [*groups, *entries, experiment]
    node = {"defaults": [*entries, "_self_"], "hydra": {"searchpath": [f"file://{BUILT_IN}"]}}
    ConfigStore.instance().store(name="maml_run_root", node=node)
    return "maml_run_root"


@contextmanager
def _own_hydra() -> Iterator[None]:
    outer, base, job = GlobalHydra.instance().hydra, version.getbase(), JobRuntime().conf.copy()
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra, JobRuntime().conf = outer, job
        version.VersionBase.instance().version_base = base


def composed(name: str, overrides: list[str], user_dir: Path | None) -> DictConfig:
    """Return a config with Hydra's own node. Any fault becomes a short InputError."""
    root = str((user_dir or BUILT_IN).absolute())
    try:
        with _LOCK, _own_hydra(), initialize_config_dir(root, job_name="maml-run", version_base=HYDRA_VERSION):
            return compose(register_root(name, overrides, user_dir), overrides, return_hydra_config=True)
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
        for launcher, extra in _LAUNCHER_EXTRAS.items():
            if f"Could not find 'hydra/launcher/{launcher}'" in str(error):
                raise InputError(
                    f"hydra/launcher={launcher} is not installed. In the clone, run: pip install '.[{extra}]'"
                ) from None
        cause = str(error or error.__cause__).partition("\n\n")[0].partition("To append")[0]
        raise InputError(f"The config can't be composed: {' '.join(cause.split())}") from None
