"""Numbers from text, as NumPy, pandas, R and spreadsheets save them.

Titles, a header and an index column are dropped. Where two readings are plausible, the text is
refused: a dropped or invented value would shift every direction after it.
"""

import csv
import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.errors import InputError

Row = list[str]

_MISSING = re.compile(r"na|n/a|null|none|missing|#[\w/]+[!?]?|[-?.]*", re.IGNORECASE)
# A number with a slip in it or a word before it must not pass for a heading.
_SPOILED_NUMBER = re.compile(r"\W*[Ol]?[.,]?\d[\d.,\s]*([eEdD][-+]?\d*)?\S{0,2}|[a-z]+ -?\d*\.\d+")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_table(text: str) -> tuple[Floats, Sequence[int]]:
    """Return the numbers as rows and columns, and the line that each row stands on."""
    if "\0" in text:
        raise InputError("this is neither UTF-8 text nor named .npy. Save it as CSV (UTF-8) or .npy.")
    numbered = [
        (number, line)
        for number, line in enumerate(text.replace("−", "-").split("\n"), 1)
        if line.strip(" \t,;\xa0") and (not line.lstrip().startswith("#") or _SPREADSHEET_ERROR.match(line))
    ]
    lines, rows = [number for number, _ in numbered], _split([line for _, line in numbered])
    above = list(takewhile(lambda row: _is_heading(row) or not any(row), rows))
    start = max((i + 1 for i, row in enumerate(above) if any(row)), default=0)
    if len(above) == len(rows):
        raise InputError("there are no numbers in it.")
    header = rows[start - 1] if start else None
    lines, rows = lines[start:], _rectangle(rows[start:], lines[start:], header)
    if _counts_columns(rows, lines[0], header):
        header, rows, lines = rows[0], rows[1:], lines[1:]
    if _has_index(rows, header):
        rows = [row[1:] for row in rows]
    return _numbers(rows, lines), lines


def _split(lines: list[str]) -> list[Row]:
    """Cut lines into cells at the delimiter that the last lines use, since the first may be a title."""
    sample = re.sub(r'"[^"]*"', "x", "\n".join(line.strip(" ") for line in lines[len(lines) // 2 :][-20:]))
    delimiter = next((mark for mark in "\t;," if mark in sample), " ")
    if delimiter == "," and _has_decimal_commas(lines):
        delimiter = ";"
    if delimiter == " ":
        lines = [line.strip() for line in lines]
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"it can't be read as a table ({error}).") from None
    if len(rows) != len(lines):
        raise InputError("a quoted cell runs over the end of its line. Keep each row on one line.")
    return rows


def _has_decimal_commas(lines: list[str]) -> bool:
    """Say whether lines such as 0,25 are one column. They could as well be two of whole numbers."""
    if len(lines) < 2 or not all(_COMMA_NUMBER.fullmatch(line.strip()) for line in lines[1:]):
        return False
    headed = not _COMMA_NUMBER.fullmatch(lines[0].strip())
    if headed and "," in lines[0]:
        return False
    if any("," not in line or re.search(r",0\d", line) for line in lines[headed:]):
        return True
    wholes = [line.partition(",")[0].strip() for line in lines[headed:]]
    if wholes.count("0") > 1 and not _is_count(wholes):
        return True
    raise InputError(
        f"a row such as {lines[-1].strip()} may be one number with a decimal comma, or two columns. "
        "Write the values with decimal points."
    )


def _number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None


def _is_label(cell: str) -> bool:
    return _number(cell) is None and not (_MISSING.fullmatch(cell) or _SPOILED_NUMBER.fullmatch(cell))


def _is_heading(row: Row) -> bool:
    """Say whether a row is words. One label and then numbers is a row of data with its name."""
    filled = [cell for cell in row if cell]
    labels = sum(map(_is_label, filled))
    return labels > 0 and (labels == len(filled) or labels > max(1, len(filled) / 2 - 1) or _is_title(row))


def _is_title(row: Row) -> bool:
    """Say whether a row is a name before pandas' column numbers, such as `index,0`."""
    return _is_label(row[0]) and row[1:] == [str(i) for i in range(len(row) - 1)]


def _rectangle(rows: list[Row], lines: list[int], header: Row | None) -> list[Row]:
    """Drop columns with neither values nor a name, and refuse rows of unequal length."""
    widths = set(map(len, rows))
    if widths == {1}:
        return rows
    named = [header] if header and len(header) == max(widths) else []
    used = [j for j in range(max(widths)) if any(j < len(row) and row[j] for row in named + rows)]
    if len(rows) == 1:  # here an empty cell before the last is a missing value
        return [rows[0][used[0] if named else 0 : used[-1] + 1]]
    for line, row in zip(lines, rows, strict=True):
        if len(row) <= used[-1]:
            raise InputError(
                f"row {line} has {len(row)} cell(s) where others have {used[-1] + 1}. "
                "Give every row the same number, and remove any notes."
            )
    return [[row[j] for j in used] for row in rows] if len(used) < max(widths) else rows


def _is_count(cells: Sequence[str]) -> bool:
    """Say whether cells are the whole numbers from 0 or from 1, in any order."""
    if not all(cell.isdecimal() for cell in cells):
        return False
    ranks = sorted(map(int, cells))
    return ranks[0] <= 1 and ranks == list(range(ranks[0], ranks[0] + len(ranks)))


def _counts(length: int) -> list[list[int]]:
    return [list(range(length)), list(range(1, length + 1))]


def _counts_columns(rows: list[Row], line: int, header: Row | None) -> bool:
    """Say whether the first row is the header 0, 1, 2, … that pandas writes for unnamed columns."""
    first = rows[0]
    if len(rows) == 1 or (header and len(header) == len(first)):
        return False
    if first == ["0"]:
        if any(row[0].lstrip("-").isdecimal() for row in rows[1:]):
            return False
        raise InputError(
            f"the 0 in row {line} may be a value or the header that pandas writes. "
            "Write a value as 0.0, or save with header=False or a named column."
        )
    if first[0] == "":
        return len(first) > 1 and _is_count(first[1:])
    if len(rows) not in (2, len(first) + 1):  # the rest must be one row or a square
        return False
    if first == ["0", "1"]:  # which may also be a row number and its value
        return not _is_count([row[0] for row in rows])
    return len(first) > 2 and _is_count(first)


def _has_index(rows: list[Row], header: Row | None) -> bool:
    """Say whether the first column names or numbers the rows."""
    width, first = len(rows[0]), [row[0] for row in rows]
    if width == 1:
        return False
    if all(map(_is_label, first)) or (header and len(header) == width and header[0] == ""):
        return True
    if len(rows) == 1:
        return bool(header and len(header) == width - 1 and width > 2 and _is_count(first))
    if not _is_count(first):  # numpy.savetxt writes row numbers as floats
        return width == 2 < len(rows) and list(map(_number, first)) in _counts(len(rows))
    if len(rows) == width == 2 and _number(rows[0][1]) == _number(rows[1][0]):
        raise InputError(
            "this may be a 2 × 2 matrix, or two values beside their row numbers. "
            "Write a matrix with decimal points, or leave the row numbers out."
        )
    return width == 2 or len(rows) != width


def _numbers(rows: list[Row], lines: list[int]) -> Floats:
    cells = [cell for row in rows for cell in row]
    values = list(map(_number, cells))
    width = len(rows[0])
    if None in values:
        at = values.index(None)
        column = f", value {at % width + 1}" * (width > 1)
        found = f"is {cells[at][:40]!r}, not a number" if cells[at] else "is empty"
        raise InputError(f"row {lines[at // width]}{column} {found}. Correct it or remove it.")
    commas = [at for at, cell in enumerate(cells) if "," in cell]
    if commas and (all(_GROUPED_NUMBER.fullmatch(cells[at]) for at in commas) or "." in "".join(cells)):
        raise InputError(
            f"in row {lines[commas[0] // width]}, the comma of {cells[commas[0]]} may mark decimals or "
            "thousands. Write every value with a decimal point and no comma."
        )
    return np.array(values).reshape(len(rows), width)
