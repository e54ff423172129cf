"""Short tables for people: on the terminal, in Markdown and in LaTeX."""

import math
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from maml_cli.figures.layout import COMPOSITES, bayes_error_moves
from maml_cli.model.settings import SETTINGS
from maml_cli.report.tables import Tables, evaluate
from maml_cli.report.text import aligned, short

_MOST_ROWS = 24
_MOST_NOTES = 6
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "†": r"\dag{}"}
_LATEX |= {mark: "\\" + mark for mark in "&%$#_{}"} | {"[": "{[}", "*": "{*}"}
_DOUBT = "†"
_DOUBT_MEANING = f"{_DOUBT} The mean and its error can't be trusted; see the note in results.csv."


def _varying(tables: Tables) -> list[str]:
    """Return the swept settings, those that follow from a formula, and the trials if unequal or unfinished."""
    keys = {*tables.axes, *(key for record in tables.records for key in record.formulas)}
    if tables.unfinished or tables.results["trials"].nunique() > 1:
        keys.add("trials")
    return [key for key in SETTINGS if key in keys and key in tables.results]


def _default_columns(tables: Tables) -> list[str]:
    names = list(COMPOSITES["risk"])
    if bayes_error_moves(tables.records):
        names += COMPOSITES["test_loss"]
    names += ["train_loss", *COMPOSITES["stopping_time"]]
    return [name for name in names if tables.results[name].notna().any()] or ["lambda_1", "trace"]


def with_error(mean: float, error: float) -> str:
    """Return mean ± error, both rounded to the error's second digit."""
    if not (math.isfinite(mean) and error > 1e-12 * mean):
        return short(mean)
    places = 1 - math.floor(math.log10(error))
    if 0 <= places <= 7:
        return f"{mean:.{places}f} ± {error:.{places}f}"
    digits = max(1, math.floor(math.log10(mean)) + places)
    return f"{mean:.{digits}e} ± {error:.1e}"


def _cell(row: dict[str, Any], name: str, mark_doubt: bool) -> str:
    if pd.isna(row[name]):
        return ""
    if pd.isna(row.get(f"{name}_se")):
        text = short(row[name], 6 if name in SETTINGS else 4)
    else:
        text = with_error(row[name], row[f"{name}_se"])
    return text + _DOUBT * (mark_doubt and name.startswith("empirical") and row["mc_reliable"] is False)


def _rows(results: pd.DataFrame, names: Sequence[str], mark_doubt: bool = False) -> list[list[str]]:
    return [list(names), *([_cell(row, name, mark_doubt) for name in names] for row in results.to_dict("records"))]


def terminal(tables: Tables) -> str:
    """Return the settings that vary beside the main results, with the notes numbered below."""
    results = tables.results
    hidden = len(results) - _MOST_ROWS
    shown = pd.concat([results.head(_MOST_ROWS // 2), results.tail(_MOST_ROWS // 2)]) if hidden > 1 else results
    rows = _rows(shown, _varying(tables) + _default_columns(tables))
    notes = [note for note in dict.fromkeys([*shown["note"], *results["note"]]) if note]
    numbers = {note: f"[{i}]" for i, note in enumerate(notes[:_MOST_NOTES], 1)}
    for row, note in zip(rows, ["", *shown["note"]], strict=True):
        row.append(numbers.get(note, "[…]" if note else ""))
    lines = aligned(rows)
    if hidden > 1:
        lines.insert(1 + _MOST_ROWS // 2, f"… {hidden:,} more rows in results.csv")
    lines += [f"{number} {note}" for note, number in numbers.items()]
    if len(notes) > _MOST_NOTES:
        lines.append(f"[…] {len(notes) - _MOST_NOTES:,} more notes in results.csv")
    return "\n".join(lines)


def _chosen_rows(tables: Tables, quantities: list[str] | None) -> list[list[str]]:
    """Return every cell's row for a document, where a mark stands in for the note."""
    results = tables.results.assign(step=tables.results["T"])
    names = [name for quantity in quantities or [] for name in COMPOSITES.get(quantity, [quantity])]
    for name in names:
        if name not in results:
            results[name] = evaluate(results, name)
    return _rows(results, list(dict.fromkeys(_varying(tables) + (names or _default_columns(tables)))), mark_doubt=True)


def markdown(tables: Tables, quantities: list[str] | None) -> str:
    rows = _chosen_rows(tables, quantities)
    special = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")
    lines = ["| " + " | ".join(special.sub(r"\\\g<0>", text).replace("\n", " ") for text in row) + " |" for row in rows]
    lines.insert(1, "|" + " ---: |" * len(rows[0]))
    if any(_DOUBT in line for line in lines):
        lines += ["", _DOUBT_MEANING]
    return "\n".join(lines) + "\n"


def latex(tables: Tables, quantities: list[str] | None) -> str:
    rows = _chosen_rows(tables, quantities)
    escapes = str.maketrans(_LATEX)
    lines = [" & ".join(text.translate(escapes) for text in row) + r" \\" for row in rows]
    body = [r"\hline", lines[0], r"\hline", *lines[1:], r"\hline"]
    if any(_DOUBT in text for row in rows for text in row):
        body.append(rf"\multicolumn{{{len(rows[0])}}}{{l}}{{{_DOUBT_MEANING.translate(escapes)}}} \\")
    return "\n".join([r"\begin{tabular}{" + "r" * len(rows[0]) + "}", *body, r"\end{tabular}"]) + "\n"
