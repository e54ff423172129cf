"""Finds and composes the YAML configs, leaving any surrounding Hydra program as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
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

from maml_cli.config.defaults import BUILT_IN, default_options
from maml_cli.errors import InputError

HYDRA_VERSION = "1.3"

_LOCK = threading.Lock()
_LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_local": "slurm", "submitit_slurm": "slurm"}


def as_dict(config: Any) -> dict[str, Any]:
    """Return a config's content with its interpolations as they are written."""
    content: Any = OmegaConf.to_container(config)
    return content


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
        *groups, experiment = default_options()  # a preset needs the groups that this config leaves out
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
