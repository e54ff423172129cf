"""Joins run folders into one set of tables."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from maml_cli.errors import InputError
from maml_cli.figures.choice import FigureChoice
from maml_cli.report.tables import Tables
from maml_cli.store.folder import Manifest, check_readable
from maml_cli.store.records import Record, load_records, save_records
from maml_cli.store.trials import Trials


def merge(folders: list[Path]) -> tuple[Tables, list[str]]:
    """Return one row for each process and choice of bounds and epsilon, with every trial that any run has.

    Also return a line for each thing that is missing or damaged.
    """
    records: dict[tuple, Record] = {}
    wanted: dict[str, int] = {}
    warnings = []
    for folder in folders:
        found, planned = load_records(folder), check_readable(folder, str(folder)).get("cells", "its")
        if len(found) != planned:
            warnings.append(f"{folder} has only {len(found)} of {planned} cells: its run ended during the theory.")
        for record in found:
            records.setdefault((record.process, record.settings["bounds"], record.settings.get("epsilon")), record)
            wanted[record.process] = max(record.trials, wanted.get(record.process, 0))
    if not records:
        raise InputError(f"{warnings[0]} Run its command again.")
    store = Trials()
    for folder in folders:
        warnings += store.load(folder, wanted)
    merged = [replace(one, settings=one.settings | {"trials": wanted[one.process]}) for one in records.values()]
    return Tables(_with_distinct_paths(merged), store), warnings


def _with_distinct_paths(records: list[Record]) -> list[Record]:
    """Where one path held different numbers in different runs, as <array> does, add their digest to it."""
    contents = defaultdict(set)
    for record in records:
        for key, digest in record.digests.items():
            contents[key, record.settings[key]].add(digest)
    distinct = []
    for record in records:
        shared = [key for key in record.digests if len(contents[key, record.settings[key]]) > 1]
        paths = {key: f"{record.settings[key]} ({record.digests[key][:8]})" for key in shared}
        formulas = {key: text for key, text in record.formulas.items() if key not in shared}
        distinct.append(replace(record, settings=record.settings | paths, formulas=formulas))
    return distinct


def save_merged(folder: Path, tables: Tables, command: list[str], figure: FigureChoice, whole: bool) -> None:
    """Write the tables, and the cells and trials behind them, so that the folder can be merged or resumed in turn."""
    manifest = Manifest(folder, command, tables.axes, len(tables.records), figure)
    store = Trials(folder)
    store.merge(tables.store)
    store.save()
    save_records(folder, tables.records)
    tables.write(folder)
    manifest.finish(whole and not tables.unfinished)
