"""A run's folder: claiming it, and its run.json."""

import json
import os
import platform
import shlex
import subprocess
import uuid
from dataclasses import asdict
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from maml_cli.errors import InputError
from maml_cli.figures.choice import FigureChoice
from maml_cli.store.files import write_text

FORMAT_VERSION = 1
PARTS = "parts"  # made first, so it marks a folder as taken

_OUTPUTS = Path("outputs")
_OWN_NAMES = [PARTS, "run.json", "replay.yaml", "cells.npz", "inputs", "launcher", "table.md", "table.tex"]
_OWN_NAMES += ["results.csv", "curves.csv", "trials.csv", "directions.csv", "risk.png", "risk.pdf", "risk.svg"]
_PACKAGES = ("maml-run", "hydra-core", "omegaconf", "numpy", "numba", "pandas", "matplotlib")


def _taken(folder: Path) -> InputError:
    return InputError(f"{folder} holds results already, and they are never overwritten. Choose a new folder.")


def check_free(folder: Path | None, resume: str | None) -> None:
    """Refuse a folder that holds results, or that lies in the one being resumed."""
    if folder and any(os.path.lexists(folder / name) for name in _OWN_NAMES):
        raise _taken(folder)
    if resume and (folder or _OUTPUTS).resolve().is_relative_to(Path(resume).expanduser().resolve()):
        raise InputError(f"resume={resume}: the new folder would lie inside it. Choose another with hydra.run.dir.")


def claim(folder: Path | None, option: str = "hydra.run.dir") -> Path:
    """Create a run's folder, by default a new one under outputs/. No two runs get the same."""
    folder = folder or _OUTPUTS / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{uuid.uuid4().hex[:6]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PARTS).mkdir()
    except OSError as error:
        if (folder / PARTS).exists():
            raise _taken(folder) from None
        raise InputError(f"{folder} can't be created: {error.strerror}. Choose another with {option}.") from None
    return folder


def check_readable(folder: Path, shown: str) -> dict[str, Any]:
    """Refuse what is not a run folder of a known format. Return its run.json, empty if it has none yet."""
    if not (folder / "run.json").is_file():
        if (folder / PARTS).is_dir():
            return {}
        found = "it has no run.json" if folder.is_dir() else "it is a file" if folder.exists() else "no such folder"
        raise InputError(f"{shown}: {found}. Give a folder that maml-run wrote.")
    try:
        manifest = json.loads((folder / "run.json").read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{shown}: its run.json can't be read ({error}). Restore it or remove it.") from None
    if newer:
        raise InputError(
            f"{shown}: a later release wrote it, in format {manifest['format_version']}. Upgrade maml-run."
        )
    return manifest


def log_path(folder: Path, job: int) -> Path:
    return folder / "logs" / f"job-{job}.log"


def write_log(folder: Path, job: int, text: str) -> None:
    log = log_path(folder, job)
    log.parent.mkdir(exist_ok=True)
    write_text(log, text)


class Manifest:
    """Writes run.json when a run starts, and again when it ends."""

    def __init__(self, folder: Path, command: list[str], axes: list[str], cells: int, figure: FigureChoice) -> None:
        self._path = folder / "run.json"
        self._content = {
            "format_version": FORMAT_VERSION,
            "command": shlex.join(command),
            "axes": axes,
            "cells": cells,
            "figure": asdict(figure),
            "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in _PACKAGES}},
            "git_commit": _git_commit(),
            "host": platform.node(),
            "started": _now(),
        }
        self._write(ended=None, finished=False)

    def finish(self, finished: bool) -> None:
        self._write(ended=_now(), finished=finished)

    def _write(self, **state: Any) -> None:
        write_text(self._path, json.dumps(self._content | state, indent=2) + "\n")


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _git_commit() -> str | None:
    """Return the commit of this program's source: its checkout's, or the one that pip installed."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        origin = metadata.distribution("maml-run").read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    try:
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(describe, cwd=root, capture_output=True, text=True).stdout.strip() or None
    except OSError:
        return None
