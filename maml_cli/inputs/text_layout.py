"""Where a table's values stand: below which titles and header, and beside which names.

A row is passed over only if it can't be data. One that might be is left to be read, and so refused by its number.
"""

import re
from dataclasses import dataclass

from maml_cli.errors import InputError, suggestion
from maml_cli.inputs.text_cells import Row

_MISSING = re.compile(r"na|n/a|n\.a\.|null|none|missing|#[\w/]+[!?]?", re.IGNORECASE)
# Such as 1/100, 0.5x, O.5, about 1.5, x=2 and np.float64(2.5).
_SPOILED_NUMBER = re.compile(r"(\W*|[Ol][.,])\d.*|[^\W\d]+ -?\d*\.\d+|[\w.]+\s*[=(\[]+\s*[-+]?[\d.]+([eE][-+]?\d+)?\W*")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b.*")


@dataclass(frozen=True)
class Layout:
    """The places of a table's parts, counted from 0.

    Attributes:
        start: the number of rows above the values.
        columns: the places in a row of the cells to read.
        names: the header's names for those cells, if there is a header.
        labels: the place of the rows' names or numbers, where these are certain.
        width: the cells of a whole row. Any more must be empty.
        any_labels: whether the labels may be any text. If not, each must be a name.
        unused: the places of columns that must be empty.
        short_header: whether the header has no cell above the first column, as R writes it above row names.
    """

    start: int
    columns: list[int]
    names: Row | None
    labels: int | None
    width: int
    any_labels: bool = True
    unused: tuple[int, ...] = ()
    short_header: bool = False


def number(cell: str) -> float | None:
    """Read a real number. numpy.savetxt writes those of a complex array as (2.5+0j)."""
    try:
        value = complex(cell) if cell.endswith(("j", "j)")) else float(cell.replace(",", "."))
    except ValueError:
        return None
    return None if value.imag or "_" in cell else value.real


def is_name(cell: str) -> bool:
    if _DATE.fullmatch(cell):
        return True
    is_word = any(map(str.isalpha, cell)) and number(cell) is None
    return is_word and not (_MISSING.fullmatch(cell) or _SPOILED_NUMBER.fullmatch(cell))


def is_count(cells: Row, first: int = 0) -> bool:
    return bool(cells) and all(cell == str(i) for i, cell in enumerate(cells, first))


def whole_table(rows: list[Row]) -> Layout:
    """Return the layout of all the values, from a table's first rows."""
    filled = _filled(rows[len(rows) // 2 :])
    if not filled or not any(number(cell) is not None for row in rows for cell in row):
        raise InputError("there are no numbers in it.")
    named_rows = len(filled) > 1 and is_name(_at(rows[-1], filled)[0])

    header, short, start = None, False, 0
    for place, row in enumerate(rows[:-1]):
        cells, is_short = _at(row, filled), len(row) == len(filled) - 1
        # Beside named rows, words below a header may be a name with a bad value.
        may_head = not (header and named_rows and (is_short or not short))
        fits = len(row) == len(rows[-1]) or not any(row[filled[-1] + 1 :])
        if may_head and fits and _is_header(["", *row] if is_short else cells, named_rows):
            header, short, start = row, is_short, place + 1
        elif number(cells[0]) is not None or (named_rows and fits and any(number(c) is not None for c in cells)):
            break
    while header is None and start < len(rows) - 1 and _is_title(rows[start], filled, named_rows):
        start += 1

    if header and short:
        header = ["", *header]
    used = _filled([*(row[: filled[-1] + 1] for row in rows[start:]), header or []])
    if start == len(rows) - 1:  # in a lone row, an empty cell may be a missing value
        used = list(range(used[0] if header else 0, used[-1] + 1))
    unused = tuple(sorted(set(range(used[-1])) - set(used)))
    blank_corner = bool(header and len(used) > 1 and not _at(header, used)[0])
    has_labels = named_rows or (blank_corner and not short)  # a short header might be a title
    return Layout(
        start=start,
        columns=used[has_labels:],
        names=_at(header, used[has_labels:]) if header and (has_labels or not short) else None,
        labels=used[0] if has_labels else None,
        width=used[-1] + 1,
        any_labels=blank_corner and not short,
        unused=unused,
        short_header=short and not has_labels,
    )


def one_column(rows: list[Row], name: str) -> Layout:
    """Return the layout of the column that the user named. The others may hold anything."""
    for place, header in enumerate(rows[:-1]):
        if name in header:
            if header.count(name) > 1:
                raise InputError(f"{header.count(name)} columns are named {name!r}. Rename one.")
            below = rows[place + 1]
            has_row_names = len(below) == len(header) + 1 and below[-1] and (below[0].isdecimal() or is_name(below[0]))
            column, width = header.index(name) + bool(has_row_names), len(header) + bool(has_row_names)
            return Layout(place + 1, [column], [name], 0 if column else None, width)
    names = [cell for cell in whole_table(rows).names or [] if cell]
    known = f"It has {', '.join(map(repr, names[:8]))}." if names else "Give it a header row, with no # before it."
    raise InputError(f"no column is named {name!r}. {suggestion(name, names, known)}")


def _filled(rows: list[Row]) -> list[int]:
    return sorted({place for row in rows for place, cell in enumerate(row) if cell})


def _at(row: Row, places: list[int]) -> Row:
    return [row[place] if place < len(row) else "" for place in places]


def _is_header(cells: Row, named_rows: bool) -> bool:
    """Say whether cells are all names, or a corner and then the column numbers that pandas writes."""
    corner, rest = cells[0], cells[1:]
    if is_count(rest) or is_count(rest, 1):
        return not corner or (is_name(corner) and not named_rows and is_count(rest))
    return all(map(is_name, rest)) and (is_name(corner) or (not corner and bool(rest)))


def _is_title(row: Row, filled: list[int], named_rows: bool) -> bool:
    """Say whether a row is words. Beside named rows, one as wide as they are may be a name without its value."""
    words = [cell for cell in row if cell]
    if len(row) == filled[-1] + 1 and (named_rows or any(number(cell) is not None for cell in words)):
        return False
    return bool(words) and is_name(words[0]) and is_name(" ".join(words))
