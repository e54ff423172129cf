"""Hydra's flags that look and don't run: --cfg, --info, --hydra-help and -sc."""

import argparse
from typing import Any

import yaml
from hydra.errors import HydraException

from maml_cli.config import configs
from maml_cli.config.composition import Command, Composition, compose
from maml_cli.config.interpolation import escaped, untied
from maml_cli.config.nesting import jobs_config, nested
from maml_cli.errors import InputError


def _job_config(composition: Composition, resolve: bool) -> dict[str, Any]:
    jobs = [job.settings for job in composition.request.jobs]
    if resolve:  # a tie to a list stays, since two lists would be multiplied out
        jobs = [job | {key: end for key in job if not isinstance(end := untied(job, key), list)} for job in jobs]
    finding = {"finding": composition.request.finding} if composition.request.finding else {}
    return jobs_config(jobs) | nested(escaped(composition.run_values)) | finding


def show_config(command: Command, kind: str, package: str | None, resolve: bool) -> None:
    """Print the config that the run would use. Hydra's own would differ, since it never sees the typed settings."""
    composition = compose(command)
    shown: Any = {"hydra": composition.hydra} if kind != "job" else {}
    if kind != "hydra":
        shown |= _job_config(composition, resolve)
    for name in package.split(".") if package not in (None, "_global_") and package else ():
        if not isinstance(shown, dict) or name not in shown:
            raise InputError(f"--package {package}: this config has no such part, or it differs between the jobs.")
        shown = shown[name]
    if isinstance(shown, dict | list):
        header = f"# @package {package}\n" if package else ""
        print(header + yaml.safe_dump(shown, sort_keys=False, allow_unicode=True), end="")
    else:
        print(shown)


def show_info(command: Command, topic: str) -> None:
    composition = compose(command)
    with configs.own_hydra() as hydra:
        own = _job_config(composition, resolve=False)
        root = configs.register_root(command.config_name, composition.for_hydra, command.config_dir, own)
        hydra.show_info(topic, root, [*composition.for_hydra, *composition.chosen_options])


def show_hydra_help(parser: argparse.ArgumentParser) -> None:
    with configs.own_hydra() as hydra:
        hydra.hydra_help(None, parser, argparse.Namespace(overrides=[]))


def complete_in_shell(command: Command) -> None:
    with configs.own_hydra() as hydra:
        try:
            hydra.shell_completion(
                configs.register_root(command.config_name, [], command.config_dir), command.overrides
            )
        except (HydraException, ValueError) as error:
            raise InputError(f"-sc: {' '.join(str(error).split())}. For example: -sc install=bash") from None
