"""The Python interface."""

import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from maml_cli.config.composition import Command, make_request
from maml_cli.config.keywords import flatten
from maml_cli.errors import InputError
from maml_cli.report.tables import Tables
from maml_cli.runner.driver import drive


class Results(pd.DataFrame):
    """The rows of results.csv. The other tables hang on this object, but not on frames made from it."""

    _metadata = ["_tables", "folder", "messages"]  # noqa: RUF012 (pandas' own convention)
    _tables: Tables
    folder: Path | None  # where the run was written, if anywhere
    messages: list[str]  # what the command would have said, such as how many trials it reused

    @property
    def curves(self) -> pd.DataFrame:
        """The rows of curves.csv: one per cell and step."""
        return self._tables.curves

    @property
    def trial_risks(self) -> pd.DataFrame:
        """The rows of trials.csv. (`trials` is a setting, and so a column.)"""
        return self._tables.trials

    @property
    def directions(self) -> pd.DataFrame:
        """The rows of directions.csv, if the run had directions=True."""
        return self._tables.directions


def run(
    *overrides: str, output: str | os.PathLike | None = None, progress: bool = False, **settings: Any
) -> Results | None:
    """Run a grid of cells as the command does, and return its results.

    >>> run("spectrum=spiked", beta_tr=[-0.5, 0.5], trials=0).exact_risk

    Args:
        overrides: words as on the command line, one `key=value` each. Sweeps need no -m.
        output: a new folder to write the run to. Without one, nothing is written.
        progress: whether to show progress on standard error.
        settings: any setting, as a value, a formula or a sequence of them. `spectrum`, `task_cov`
            and `target` also take an array, a Path, or a dict such as {"name": "polynomial", "q": 3}.

    Returns:
        One row per cell. With dry_run=True, the plan is printed and the result is None.

    Raises:
        InputError: before any computing, if the input is bad.
        RuntimeError: if a job failed or the folder could not be written.
    """
    if not all(isinstance(override, str) for override in overrides):
        raise InputError("Give each override as a string such as 'T=100', and other values by keyword.")
    values, arrays = flatten(settings)
    arguments = [*overrides, *(f"{key}={value}" for key, value in values.items())]
    words = [word for word in overrides if word not in ("-m", "--multirun")]
    request = make_request(Command(words, arguments, multirun=True, values=values, arrays=arrays))
    folder = request.folder if output is None else Path(output).expanduser()
    if request.launcher and not folder:
        raise InputError("hydra/launcher: its jobs report through a folder. Give one with output=.")

    messages: list[str] = []
    request = replace(request, folder=folder, writes=folder is not None)
    outcome = drive(request, print if request.dry_run else messages.append, progress)
    if outcome is None:
        return None
    if outcome.signal:
        signal.raise_signal(outcome.signal)  # whatever was finished is saved; now the caller's handler acts
    if not outcome.finished or outcome.problems:
        raise RuntimeError("\n".join([*outcome.problems, *outcome.failures.values()]) or "The run was interrupted.")
    results = Results(outcome.tables.results.copy())
    results._tables, results.folder, results.messages = outcome.tables, outcome.folder, messages
    return results
