"""Cuts a text file into cells, a block of rows at a time, so that the text is never held whole."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from maml_cli.errors import InputError
from maml_cli.inputs.limits import MAX_LISTED, MAX_MATRIX, MAX_SAMPLE_VALUES

Row = list[str]
Line = tuple[int, str]  # with its number in the file

_FIRST_LINES = 200  # from which the layout is decided; titles may fill half of them
_BLOCK_CELLS = 500  # more would outlive the garbage collector's youngest generation, and slow it
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")


class Block(NamedTuple):
    lines: list[int]
    rows: list[Row]


def blocks(file: TextIO, samples: bool) -> Iterator[Block]:
    """Yield the rows that are neither blank nor comments. What is too large is refused before the first block."""
    count = _count_lines(file)
    lines = (
        (number, line.replace("−", "-").strip(" \n\xa0"))
        for number, line in enumerate(file, 1)
        if line.strip(" \t\n,;\xa0") and (not line.lstrip().startswith("#") or _SPREADSHEET_ERROR.match(line))
    )
    first = list(islice(lines, _FIRST_LINES))
    if not first:
        raise InputError("there are no numbers in it.")
    delimiter = _delimiter([text for _, text in first], samples)
    width = sum(1 for _ in islice(_cells(first[-1][1], delimiter), MAX_MATRIX + 2))
    if width > MAX_MATRIX + 1:  # which only a lone row may be, with or without a header
        if samples or len(first) > 2:
            raise InputError(f"it has more columns than the limit of {MAX_MATRIX:,}.")
        if delimiter * 2 not in first[-1][1] and first[-1][1].count(delimiter) > MAX_LISTED:
            raise InputError(f"it has more values than the limit of {MAX_LISTED:,}.")
        if len(first) == 1:  # as a column, it can be read in blocks
            number, text = first[0]
            lines = ((number, cell[1] or '""') for cell in _cells(text, delimiter))
            first, width = list(islice(lines, _FIRST_LINES)), 1
    elif (count - _FIRST_LINES) * (width - 1) > (most := MAX_SAMPLE_VALUES if samples else MAX_MATRIX**2):
        raise InputError(f"it has more values than the limit of {most:,}.")
    for block in chain([first], iter(lambda: list(islice(lines, _BLOCK_CELLS // width + 1)), [])):
        yield _split(block, delimiter)


def _count_lines(file: TextIO) -> int:
    count = 0
    while text := file.read(2**20):
        if "\0" in text:
            raise InputError("this is neither UTF-8 text nor named .npy. Save it as CSV (UTF-8) or .npy.")
        count += text.count("\n") - text.count("\n\n")
        if count > MAX_LISTED + _FIRST_LINES:
            raise InputError(f"it has more rows than the limit of {MAX_LISTED:,}.")
    file.seek(0)
    return count


def _cells(text: str, delimiter: str) -> Iterator[re.Match]:
    """Yield a line's cells one by one, without regard to quotes."""
    pattern = r"(\S+)" if delimiter == " " else f"(?:^|{delimiter})([^{delimiter}]*)"
    return re.finditer(pattern, text.rstrip(delimiter))


def _delimiter(texts: list[str], samples: bool) -> str:
    """Return the delimiter that the later lines use, since the first may be a title."""
    later = [re.sub(r'"[^"]*"', "x", text[:10_000]) for text in texts[len(texts) // 2 :]]
    delimiter = next((mark for mark in "\t;," if any(mark in text for text in later)), " ")
    return ";" if delimiter == "," and _has_decimal_commas(texts, samples) else delimiter


def _has_decimal_commas(texts: list[str], samples: bool) -> bool:
    """Say whether lines such as 0,25 are one column. They could as well be two of whole numbers."""
    start = max((i + 1 for i, text in enumerate(texts) if not _COMMA_NUMBER.fullmatch(text)), default=0)
    numbers = texts[start:]
    if not numbers or any(re.match(r"[-+]?[\d.]+,", text) for text in texts[:start]):
        return False
    if start and "," in texts[start - 1]:  # a header of two columns
        return False
    if any("," not in text or re.search(r",0\d", text) for text in numbers):
        return True
    # Two zeros are no row numbers, and two rows that start with 0 are a covariance only if the first is 0,0.
    if not samples and sum(text.startswith("0,") for text in numbers if text != "0,0") > 1:
        return True
    raise InputError(
        f"a row such as {texts[-1]} may be one number with a decimal comma, or two columns. "
        "Write the values with decimal points."
    )


def _split(lines: list[Line], delimiter: str) -> Block:
    try:
        reader = csv.reader((text for _, text in lines), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = [list(map(str.strip, row)) for row in reader]
    except csv.Error as error:
        row = lines[reader.line_num - 1][0]
        raise InputError(f"row {row} can't be cut into cells ({error}). Check its quotes.") from None
    if len(rows) != len(lines):
        raise InputError("a quoted cell runs over the end of its line. Keep each row on one line.")
    return Block([number for number, _ in lines], rows)
