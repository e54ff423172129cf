"""The tidy tables, as a function of the records and the trials."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from maml_cli.arrays import Floats
from maml_cli.inputs import formula
from maml_cli.model.settings import SETTINGS, TIE
from maml_cli.report.columns import RESULTS, swept
from maml_cli.report.statistics import monte_carlo
from maml_cli.store.csv_file import write_csv
from maml_cli.store.records import Record
from maml_cli.store.trials import Trials

_DIRECTION_COLUMNS = ("k", "multiplicity", "lambda", "h", "h_te", "xi", "bias", "variance")
_SPREADSHEET_FORMULA = tuple("=+-@\t\r")


class Tables:
    """results, curves, trials and directions for some cells. Each is built when first asked for."""

    def __init__(self, records: list[Record], store: Trials, axes: list[str] | None = None) -> None:
        """`axes` are the swept settings, where the records are only part of a grid."""
        self.records, self.store = records, store
        self.axes = swept(record.given for record in records) if axes is None else axes

    @cached_property
    def results(self) -> pd.DataFrame:
        ends = np.cumsum(self._lengths) - 1
        columns = {name: _typed(values[ends], RESULTS[name]) for name, values in self._along_curves.items()}
        return pd.concat([self._settings, pd.DataFrame(columns)], axis=1)

    @cached_property
    def curves(self) -> pd.DataFrame:
        columns = {"step": _joined([record.prediction.steps for record in self.records], int)}
        columns |= {name: _typed(values, RESULTS[name]) for name, values in self._along_curves.items()}
        return pd.concat([self._repeated(self._lengths), pd.DataFrame(columns)], axis=1)

    @cached_property
    def trials(self) -> pd.DataFrame:
        counts: dict[str, int] = {}
        for record, count in zip(self.records, self._counts, strict=True):
            counts[record.process] = max(count, counts.get(record.process, 0))
        found = {process: self.store.get(process) for process, count in counts.items() if count}
        return pd.DataFrame(
            {
                "process": np.repeat(np.array(list(counts), dtype=object), list(counts.values())),
                "trial": _joined([trials[: counts[process]] for process, (trials, _) in found.items()], int),
                "risk": _joined([values[: counts[process], 0, -1] for process, (_, values) in found.items()], float),
            }
        )

    @cached_property
    def directions(self) -> pd.DataFrame:
        tables = [record.prediction.directions for record in self.records]
        lengths = [len(table.get("k", ())) for table in tables]
        columns = {
            name: _joined(
                [table.get(name, np.full(n, np.nan)) for table, n in zip(tables, lengths, strict=True)], float
            )
            for name in _DIRECTION_COLUMNS
        }
        with np.errstate(all="ignore"):
            for part in ("bias", "variance"):
                columns[f"{part}_share"] = columns[part] / np.repeat(self.results[f"exact_{part}"].to_numpy(), lengths)
        return pd.concat([self._repeated(lengths), pd.DataFrame(columns)], axis=1)

    def cell_numbers(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the number of each row's cell, for the whole of `results` or of `curves`."""
        return np.repeat(np.arange(len(self.records)), self._lengths if "step" in rows else 1)

    def write(self, folder: Path, directions: bool = False) -> None:
        for name in ("results", "trials", "curves", *["directions"] * directions):
            write_csv(folder / f"{name}.csv", getattr(self, name))

    def _trials_of(self, record: Record) -> tuple[np.ndarray, np.ndarray]:
        return self.store.get(record.process, below=record.trials)

    @cached_property
    def _counts(self) -> list[int]:
        return [len(self._trials_of(record)[0]) for record in self.records]

    @property
    def unfinished(self) -> bool:
        """Whether some cell has fewer trials than it wants. Only a report shows such cells."""
        return self._counts != [record.trials for record in self.records]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([len(record.prediction.steps) for record in self.records], dtype=int)

    def _repeated(self, counts: Any) -> pd.DataFrame:
        return self._settings.take(np.repeat(np.arange(len(self.records)), counts)).reset_index(drop=True)

    @cached_property
    def _settings(self) -> pd.DataFrame:
        present = set().union(*(record.settings for record in self.records))
        with_formula = {
            key for record in self.records for key, text in record.formulas.items() if not TIE.fullmatch(text)
        }
        columns = {}
        for key, setting in SETTINGS.items():
            if key in present or "." not in key:
                values = [_as_text(key, record.settings.get(key)) for record in self.records]
                columns[key] = _typed(
                    np.array(values, dtype=object), {"int": int, "float": float}.get(setting.kind, str)
                )
            if key in with_formula:
                columns[f"{key}_expr"] = [_as_text(key, record.formulas.get(key)) for record in self.records]
        return pd.DataFrame(
            columns
            | {"trials": np.array(self._counts, dtype=int), "process": [record.process for record in self.records]}
        )

    @cached_property
    def _along_curves(self) -> dict[str, np.ndarray]:
        """Every result column, with the cells' curves end to end."""
        count = int(self._lengths.sum())
        columns = {
            name: np.full(count, "" if kind is str else np.nan, object if kind is str else float)
            for name, kind in RESULTS.items()
        }
        start = 0
        for record, length, trials in zip(self.records, self._lengths.tolist(), self._counts, strict=True):
            theory, rows = record.prediction, slice(start, start + length)
            found = theory.values | theory.curves
            notes: list[tuple[str, Any]] = [(text, slice(None) if at is None else at) for text, at in theory.notes]
            if trials < record.trials:
                notes.append((f"Unfinished: {trials} of {record.trials} trials.", slice(None)))
            if trials:
                with np.errstate(all="ignore"):
                    measured, doubts = monte_carlo(record, self._trials_of(record)[1])
                found |= measured
                notes += [(text, where) for text, where in doubts if where.any()]
            for name, value in found.items():
                columns[name][rows] = value
            texts = columns["note"][rows]
            for text, where in notes:
                texts[where] = [f"{earlier} {text}".lstrip() for earlier in texts[where]]
            start += length
        return columns


def numbers(rows: pd.DataFrame, name: str, missing: float = np.nan) -> Floats:
    """Return a column as floats. One that the table lacks is `missing` throughout."""
    return rows[name].to_numpy(dtype=float, na_value=missing) if name in rows else np.full(len(rows), missing)


def evaluate(rows: pd.DataFrame, text: str, replaced: dict[str, Floats] | None = None) -> Floats:
    """Return a formula of the columns, some of which may be `replaced`."""
    return formula.evaluate(text, lambda name: (replaced or {}).get(name, numbers(rows, name)))


def _joined(arrays: list[np.ndarray], kind: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype=kind), *arrays])


def _typed(values: np.ndarray, kind: type) -> Any:
    """Return a column in its own type, or in pandas' form of it that allows gaps."""
    if kind is str:
        return values
    if kind is float or not pd.isna(values).any():
        return values.astype(kind)
    return pd.array(values, dtype="Int64" if kind is int else "boolean")


def _as_text(key: str, value: Any) -> Any:
    """Respell a path or a formula, with the same meaning, where a spreadsheet would run it."""
    if isinstance(value, str) and value.startswith(_SPREADSHEET_FORMULA):
        return f"./{value}" if key.endswith(".path") else f"({value})"
    return value
