"""Each cell's settings and theory. With the trials, they are all that the tables need.

cells.npz holds `cells`, the UTF-8 JSON of the records, and `curves`, their theory curves end to end.
It is written before any trial, so even a killed run can be reported.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maml_cli.errors import InputError
from maml_cli.model.cell import Cell
from maml_cli.model.prediction import Prediction
from maml_cli.report.columns import as_given
from maml_cli.store.files import DAMAGE, atomic, read_arrays

_NAME = "cells.npz"


@dataclass(frozen=True)
class Record:
    settings: dict[str, Any]
    formulas: dict[str, str]
    process: str
    measures: list[str]
    prediction: Prediction
    digests: dict[str, str] = field(default_factory=dict)  # of the input files' numbers, by the path's key

    @classmethod
    def of(cls, cell: Cell, formulas: dict[str, str], prediction: Prediction) -> "Record":
        digests = {key: source.digest for key, source in cell.files}
        return cls(cell.settings(), formulas, cell.process, list(cell.measures), prediction, digests)

    @property
    def trials(self) -> int:
        return self.settings["trials"]

    @property
    def given(self) -> dict[str, Any]:
        return as_given(self.settings, self.formulas)


def save_records(folder: Path, records: list[Record]) -> None:
    described, curves = [], [np.empty(0)]
    for record in records:
        theory = record.prediction
        summary = {"steps": theory.steps.tolist(), "values": theory.values, "notes": theory.notes}
        summary["checked"] = bool(theory.checked)
        described.append(vars(record) | {"prediction": summary | {"curves": list(theory.curves)}})
        curves += theory.curves.values()
    with atomic(folder / _NAME) as file:
        np.savez(file, cells=np.frombuffer(json.dumps(described).encode(), np.uint8), curves=np.concatenate(curves))


def load_records(folder: Path) -> list[Record]:
    """Return a folder's records: none, if its run ended before it had any."""
    if not (folder / _NAME).exists():
        return []
    try:
        cells, curves = read_arrays(folder / _NAME, "cells", "curves")
        described = json.loads(cells.tobytes())
    except DAMAGE:
        raise InputError(f"{folder / _NAME} is damaged. Run the command again with resume={folder}.") from None
    records, start = [], 0
    for entry in described:
        theory = entry.pop("prediction")
        names, count = theory["curves"], len(theory["steps"])
        rows = curves[start : start + len(names) * count].reshape(len(names), count)
        start += rows.size
        prediction = Prediction(
            np.array(theory["steps"]), theory["values"], dict(zip(names, rows, strict=True)), theory["notes"]
        )
        prediction.checked = theory.get("checked", False)
        records.append(Record(**entry, prediction=prediction))
    return records
