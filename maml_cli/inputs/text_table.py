"""Numbers from text, as NumPy, pandas, R and spreadsheets save them.

Where two readings are plausible, the text is refused: a dropped or invented value would shift every direction.
"""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TextIO

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.errors import InputError
from maml_cli.inputs.limits import MAX_LISTED
from maml_cli.inputs.text_cells import Block, Row, blocks
from maml_cli.inputs.text_layout import Layout, is_count, is_name, number, one_column, whole_table

_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean|average|overall|trace", re.IGNORECASE)
_INDEX = re.compile(r"index|idx|id|row|unnamed: 0", re.IGNORECASE)
_RANK = re.compile(r"[ijkn]|n[or]\.?|num(ber)?|rank|order|pc|comp(onent)?|mode|dim(ension)?|direction", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """Values by row and column, with each row's line in the file and each column's name and place in a row."""

    values: Floats
    lines: Sequence[int]
    columns: Sequence[int]
    names: Row | None

    def without_first_row(self) -> "Table":
        return replace(self, values=self.values[1:], lines=self.lines[1:])

    def without_first_column(self) -> "Table":
        return replace(self, values=self.values[:, 1:], columns=self.columns[1:], names=self.names and self.names[1:])

    @property
    def origin(self) -> str:
        """Where the values stood, in words."""
        rows = _span("row", self.lines[0], self.lines[-1])
        if len(self.lines) > 1 and self.lines[0] == self.lines[-1]:  # a long row, read as a column
            return rows
        ends = (self.names[i] if self.names else self.columns[i] + 1 for i in (0, -1))
        return f"{_span('column', *map(repr, ends))}, {rows}"


def _span(noun: str, first: object, last: object) -> str:
    return f"{noun} {first}" if first == last else f"{noun}s {first} to {last}"


def read_table(file: TextIO, samples: bool, column: str | None, column_key: str) -> Table:
    """Read rows of `samples`, or else a vector or a square. `column` is the value of the setting `column_key`."""
    later = blocks(file, samples)
    top = next(later)
    layout = whole_table(top.rows) if column is None else one_column(top.rows, column)
    top = Block(top.lines[layout.start :], top.rows[layout.start :])
    try:
        table, whole_first_column = _read_values(chain([top], later), layout)
    except InputError as error:
        several = not samples and len(layout.columns) > 1 and layout.names
        raise InputError(f"{error} Or choose one column with {column_key}." if several else str(error)) from None
    if column is not None:
        return table
    if not samples and table.names and (total := next(filter(_SUMMARY.fullmatch, table.names[1:]), None)):
        raise InputError(f"the column {total!r} may sum up the others. Remove it, or choose one with {column_key}.")

    # Whatever is left to decide is whether numbers that count are values.
    first_rows = [[row[place] for place in layout.columns] for row in top.rows[:2]]
    may_be_index = layout.labels is None and len(layout.columns) > 1
    if may_be_index and whole_first_column and table.names and _INDEX.fullmatch(table.names[0]):
        return table.without_first_column()
    if samples:
        return _samples(table, first_rows, may_be_index and whole_first_column, layout.short_header)
    return _vector_or_square(table, first_rows[0], may_be_index, whole_first_column, layout.short_header, column_key)


def _read_values(body: Iterable[Block], layout: Layout) -> tuple[Table, bool]:
    """Return the values, and whether the first column of them is written as whole numbers."""
    values, lines, whole = array("d"), array("i"), True
    comma_line, comma_is_decimal, has_points = None, False, False
    for block in body:
        cells = _rectangle(block, layout)
        if layout.labels is not None:
            _check_labels(cells[:, layout.labels], block.lines, layout.any_labels)
        cells = cells[:, layout.columns]
        text = "".join(cells.flat)
        values.frombytes(_numbers(cells, text, block.lines).tobytes())
        lines.extend(block.lines)
        if len(lines) > MAX_LISTED + 1:
            raise InputError(f"it has more values than the limit of {MAX_LISTED:,}.")
        whole, has_points = whole and all(map(str.isdecimal, cells[:, 0])), has_points or "." in text
        if "," in text:
            comma_line = comma_line or next(n for n, row in zip(block.lines, cells, strict=True) if "," in "".join(row))
            comma_is_decimal |= any("," in cell and not _GROUPED_NUMBER.fullmatch(cell) for cell in cells.flat)
    if comma_line and (has_points or not comma_is_decimal):
        raise InputError(
            f"in row {comma_line}, a comma may mark decimals or thousands. "
            "Write every value with a decimal point and no comma."
        )
    return Table(np.frombuffer(values).reshape(len(lines), -1), lines, layout.columns, layout.names), whole


def _rectangle(block: Block, layout: Layout) -> np.ndarray:
    width = layout.width
    for line, row in zip(*block, strict=True):
        if (len(row) != width or layout.unused) and (
            len(row) < width or any(row[width:]) or any(row[place] for place in layout.unused)
        ):
            raise InputError(
                f"row {line} has {len(row)} cell(s), which don't line up with the {width} of other rows. "
                "Give every row the same cells, and put # before any note."
            )
    return np.array([cell for row in block.rows for cell in row[:width]], dtype=object).reshape(-1, width)


def _check_labels(labels: Iterable[str], lines: list[int], any_labels: bool) -> None:
    for line, label in zip(lines, labels, strict=True):
        if _SUMMARY.fullmatch(label):
            raise InputError(f"row {line} is named {label!r}, so it may sum up the others. Remove it or rename it.")
        if not (any_labels or is_name(label)):
            raise InputError(f"row {line} starts with {label[:40]!r}, but other rows with a name. Correct one of them.")


def _numbers(cells: np.ndarray, text: str, lines: list[int]) -> Floats:
    if "_" not in text:  # which Python would read inside a number
        try:
            return cells.astype(float)
        except ValueError:
            pass
    values = list(map(number, cells.flat))
    if None in values:
        row, column = divmod(values.index(None), cells.shape[1])
        fault = f"is {cells[row, column][:40]!r}, not a number" if cells[row, column] else "is empty"
        place = f"row {lines[row]}" + f", value {column + 1}" * (cells.shape[1] > 1)
        raise InputError(f"{place} {fault}. Correct it, or put # before a row that holds no data.")
    return np.array(values)


def _counts_rows(values: Floats) -> bool:
    """Say whether values are 0, 1, 2, … or 1, 2, 3, …. A lone 1 is more likely a value."""
    return values[0] in (0, min(1, len(values) - 1)) and bool((np.diff(values) == 1).all())


def _samples(table: Table, first_rows: list[Row], may_be_index: bool, short_header: bool) -> Table:
    """Any shape is a legal set of samples, so no shape can settle a doubt."""
    if not table.names and not short_header and len(first_rows) > 1 and is_count(first_rows[0]):
        if len(first_rows[0]) < 3 or any(cell.lstrip("-").isdecimal() for cell in first_rows[1]):
            raise _may_be_header(table)
        return table.without_first_row()
    ranks = table.values[:, 0]
    if may_be_index and short_header and _counts_rows(np.sort(ranks)):
        return table.without_first_column()
    if may_be_index and (short_header or _counts_rows(np.sort(ranks))):
        raise InputError(
            "the first column may number the rows, or be a feature. Write a feature with decimal points; "
            "leave row numbers out, or name their column index."
        )
    return table


def _vector_or_square(
    table: Table, first_row: Row, may_be_index: bool, whole_first_column: bool, short_header: bool, column_key: str
) -> Table:
    """Return the one reading that gives a legal shape. Only a row or a column that counts may be left out."""
    (height, width), ranks = table.values.shape, table.values[:, 0]
    numbered = may_be_index and (whole_first_column or height > 2) and _counts_rows(ranks)
    ranked = may_be_index and whole_first_column and _counts_rows(np.sort(ranks))  # the rows may be sorted by value
    named_as_rank = short_header or bool(table.names and _RANK.fullmatch(table.names[0]))
    if named_as_rank and (numbered or ranked or (may_be_index and first_row[0] == "1" and height == 1)):
        return table.without_first_column()
    numbered |= ranked and bool((table.values[:, 1] % 1).any())

    later = table.values[1:, 0]
    if table.names and first_row == ["0"] and len(later) > 1 and (np.diff(later) <= 0).all() and later[0] > 0:
        raise _may_be_header(table)  # the name may be a title, and values that fall would hardly start at 0

    readings = {"all": table}
    if numbered and not (table.names and min(height, width - 1) == 1):
        readings["numbered"] = table.without_first_column()
    if height > 1 and not table.names and (is_count(first_row) or (width > 2 and is_count(first_row, 1))):
        readings["headed"] = table.without_first_row()
    legal = {name: option for name, option in readings.items() if _is_legal(option.values)}
    if len(legal) > 1 and "headed" in legal and (height, width) != (2, 2):
        raise _may_be_header(table)
    if len(legal) > 1 and height == 1:
        raise InputError(
            f"the 0 that starts row {table.lines[0]} may be a value or a row number. Write a value as 0.0."
        )
    if len(legal) > 1:
        raise InputError(
            "this may be a 2 × 2 matrix, or two values beside their row or column numbers. "
            "Write a matrix with decimal points, or leave those numbers out."
        )
    if not legal and table.names:
        raise InputError(
            f"it has {width} named columns ({', '.join(table.names[:8])}), and is no symmetric matrix. "
            f"Choose one with {column_key}."
        )
    return next(iter(legal.values()), table)


def _is_legal(values: Floats) -> bool:
    """A larger square that is not symmetric is refused later, with the place."""
    if values.shape == (2, 2):
        return bool(np.isclose(values[0, 1], values[1, 0], rtol=0, atol=1e-6 * np.abs(values).max()))
    return 1 in values.shape or values.shape[0] == values.shape[1]


def _may_be_header(table: Table) -> InputError:
    return InputError(
        f"row {table.lines[0]} may be data, or the header that pandas writes for unnamed columns. "
        "Write a value 0 as 0.0, or save with header=False or with named columns."
    )
