"""The user's own numbers: a vector or a covariance matrix, from a file or an array."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.errors import InputError
from maml_cli.inputs.text_table import read_table

MAX_LISTED = 10**7  # directions that are held one by one
MAX_MATRIX = 8192  # rows of a matrix that is diagonalised
MAX_TEXT_BYTES = 5 * 10**8
# Eigenvalues this far below 0, relative to the largest, are rounding error, even that of float32.
NEGATIVE_TOLERANCE = 5e-7


@dataclass(frozen=True)
class Source:
    """Checked numbers. Two sources are equal when their numbers are."""

    digest: str
    label: str = field(compare=False)
    values: Floats = field(compare=False, repr=False)


def load(group: str, path: str, array: Any = None) -> Source:
    """Read and check the numbers of `<group>.path`. An `array` stands in for the file."""
    label = f"{group}.path={path}"
    try:
        values, lines = (array, None) if array is not None else _read(Path(path).expanduser())
        values = _checked(group, _shaped(group, np.asarray(values)), lines)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror}. Give the path of a .npy or text file.") from None
    digest = hashlib.sha256(str(values.shape).encode() + values.astype("<f8").tobytes()).hexdigest()
    return Source(digest, label, values)


def _read(path: Path) -> tuple[np.ndarray, Sequence[int] | None]:
    if path.suffix.lower() == ".npy":
        try:
            return np.lib.format.open_memmap(path, mode="r"), None
        except ValueError as error:
            raise InputError(f"this is not a plain array of numbers ({error}). Use numpy.save.") from None
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"a text file may have at most {MAX_TEXT_BYTES // 10**6} MB. Save it as .npy.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return read_table(file.read(MAX_TEXT_BYTES))


def _shaped(group: str, values: np.ndarray) -> Floats:
    if values.dtype.kind not in "fiu":
        raise InputError(f"the values must be real numbers, not {values.dtype}.")
    if values.ndim == 0 or (values.ndim == 2 and 1 in values.shape):
        values = values.reshape(-1)
    square = values.ndim == 2 and values.shape[0] == values.shape[1]
    if not values.size or not (values.ndim == 1 or (square and group != "target")):
        wanted = "one row or one column" + ", or a square covariance matrix" * (group != "target")
        raise InputError(f"the numbers have the shape {' × '.join(map(str, values.shape))}. Give {wanted}.")
    limit = MAX_MATRIX if square else MAX_LISTED
    if len(values) > limit:
        raise InputError(f"{len(values):,} rows are more than the limit of {limit:,}.")
    return np.array(values, dtype=float, order="C") + 0.0


def _checked(group: str, values: Floats, lines: Sequence[int] | None) -> Floats:
    def place(index: Sequence[int]) -> str:
        if lines is not None and len(lines) == 1:
            return f"row {lines[0]}, value {index[0] + 1}"
        row = f"row {index[0] + 1 if lines is None else lines[index[0]]}"
        return row + "".join(f", column {column + 1}" for column in index[1:])

    def refuse(bad: np.ndarray, shown: Floats, why: str) -> None:
        if bad.any():
            index = tuple(np.argwhere(bad)[0])
            raise InputError(f"{place(index)} is {shown[index]:g}, {why}.")

    refuse(~np.isfinite(values), values, "and every value must be a finite number")
    if group == "target":
        return values
    variances = values if values.ndim == 1 else values.diagonal()
    negative = variances < -NEGATIVE_TOLERANCE * max(variances.max(), 0)
    refuse(negative, variances, "but a variance can't be negative")
    if values.ndim == 1:
        return values
    uneven = np.abs(values - values.T) > 1e-6 * np.abs(values).max()
    refuse(uneven, values, "unlike its mirror image, but a covariance matrix is symmetric")
    return (values + values.T) / 2
