"""The user's own numbers, from a file or an array: a vector, a covariance matrix, or rows of samples."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.errors import InputError
from maml_cli.inputs.text_table import read_table

SAMPLES = "data_path"  # stands for the group of the samples × features matrix
MAX_LISTED = 10**7  # directions that are held one by one, and rows of any file
MAX_MATRIX = 8192  # rows of a matrix that is diagonalised, and so columns of samples
MAX_SAMPLE_VALUES = 2 * 10**8
MAX_TEXT_BYTES = 5 * 10**8
# Eigenvalues this far below 0, relative to the largest, are rounding error, even that of float32.
NEGATIVE_TOLERANCE = 5e-7

# A group and a path, and then a column's name if one was chosen.
InputKey = tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """Checked numbers. Two sources are equal when their numbers are.

    Attributes:
        label: the setting that names them, as the user would type it.
        reading: how many there are, and where in the file they stood.
    """

    digest: str
    label: str = field(compare=False)
    values: Floats = field(compare=False, repr=False)
    reading: str = field(default="", compare=False)


class Inputs:
    """The user's files, each read once. `arrays` stand in for files."""

    def __init__(self, arrays: Mapping[Any, Any]) -> None:
        self._arrays = arrays
        self.loaded: dict[InputKey, Source] = {}

    def source(self, group: str, path: str, column: str | None = None) -> Source:
        key = (group, path) if column is None else (group, path, column)
        if key not in self.loaded:
            self.loaded[key] = load(group, path, self._arrays.get(key))
        return self.loaded[key]


def path_key(group: str) -> str:
    """Return the setting that holds a group's path."""
    return group if group == SAMPLES else f"{group}.path"


def load(group: str, path: str, array: Any = None) -> Source:
    """Read and check the numbers of `<group>.path`, or of `data_path`. An `array` stands in for the file."""
    label = f"{path_key(group)}={path}"
    try:
        values, lines = (array, None) if array is not None else _read(Path(path).expanduser())
        values = _checked(group, _shaped(group, _as_array(values)), lines)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror}. Give the path of a .npy or text file.") from None
    digest = hashlib.sha256(str(values.shape).encode() + values.astype("<f8").tobytes()).hexdigest()
    return Source(digest, label, values, " × ".join(map(str, values.shape)) + " values")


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


def _as_array(values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError("the rows of the array differ in length.") from None


def _shaped(group: str, values: np.ndarray) -> Floats:
    if values.dtype.kind not in "fiu":
        raise InputError(f"the values must be real numbers, not {values.dtype}.")
    if group == SAMPLES:
        if values.ndim != 2 or not values.size:
            raise InputError(f"the numbers have the shape {values.shape}. Give a row for each sample.")
        if values.shape[1] > MAX_MATRIX or values.size > MAX_SAMPLE_VALUES:
            raise InputError(f"the limits are {MAX_MATRIX:,} columns and {MAX_SAMPLE_VALUES:,} values.")
        return np.array(values, dtype=float, order="C") + 0.0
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
    if group in ("target", SAMPLES):
        return values
    variances = values if values.ndim == 1 else values.diagonal()
    negative = variances < -NEGATIVE_TOLERANCE * max(variances.max(), 0)
    refuse(negative, variances, "but a variance can't be negative")
    if values.ndim == 1:
        return values
    uneven = np.abs(values - values.T) > 1e-6 * np.abs(values).max()
    refuse(uneven, values, "unlike its mirror image, but a covariance matrix is symmetric")
    return (values + values.T) / 2
