"""Joins run folders into one set of tables."""

from dataclasses import replace
from pathlib import Path

from maml_cli.errors import InputError
from maml_cli.request import FigureChoice
from maml_cli.results.folder import Manifest
from maml_cli.results.records import Record, load_records, save_records
from maml_cli.results.tables import Tables
from maml_cli.results.trials import Trials


def merge(folders: list[Path]) -> tuple[Tables, list[str]]:
    """Return one row for each process and choice of bounds and epsilon, with every trial that any run has.

    Also return a line for each thing that had to be left out.
    """
    records: dict[tuple, Record] = {}
    wanted: dict[str, int] = {}
    warnings = []
    for folder in folders:
        found = load_records(folder)
        if not found:
            warnings.append(f"{folder} has no cells: its run ended before its theory was saved.")
        for record in found:
            records.setdefault((record.process, record.settings["bounds"], record.settings["epsilon"]), record)
            wanted[record.process] = max(record.trials, wanted.get(record.process, 0))
    if not records:
        raise InputError(f"{warnings[0]} Run its command again.")
    store = Trials()
    for folder in folders:
        warnings += store.load(folder, wanted)
    return Tables([_with_trials(record, wanted[record.process], store) for record in records.values()], store), warnings


def _with_trials(record: Record, wanted: int, store: Trials) -> Record:
    count, prediction = len(store.numbers(record.process)), record.prediction
    if count < wanted:
        note = f"Unfinished: {count} of {wanted} trials."
        prediction = replace(prediction, notes=[*prediction.notes, (note, None)])
    return replace(record, settings=record.settings | {"trials": count}, prediction=prediction)


def save_merged(folder: Path, tables: Tables, command: list[str], figure: FigureChoice) -> None:
    """Write the tables, and the cells and trials behind them, so that the folder can be merged or resumed in turn."""
    manifest = Manifest(folder, command, tables.axes, len(tables.records), figure)
    store = Trials(folder)
    store.merge(tables.store)
    store.save()
    save_records(folder, tables.records)
    tables.write(folder)
    manifest.finish(True)
