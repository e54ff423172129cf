"""The user's own numbers, from a file or an array: a vector, a covariance matrix, or rows of samples."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.errors import InputError
from maml_cli.inputs.limits import MAX_LISTED, MAX_MATRIX, MAX_SAMPLE_VALUES, MAX_TEXT_BYTES
from maml_cli.inputs.text_table import Table, read_table
from maml_cli.paths import user_path

SAMPLES = "data_path"  # stands for the group of the samples × features matrix
# Eigenvalues this far below 0, relative to the largest, are rounding error, even that of float32.
NEGATIVE_TOLERANCE = 5e-7
_LARGEST_FEATURE = 1e100  # so that their second moments are finite, and can be judged as eigenvalues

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
            if key not in self._arrays and (group, path) in self._arrays:
                raise InputError(f"{group}.column={column}: {path} is given as an array, which has no named columns.")
            self.loaded[key] = load(group, path, self._arrays.get(key), column)
        return self.loaded[key]


def path_key(group: str) -> str:
    """Return the setting that holds a group's path."""
    return group if group == SAMPLES else f"{group}.path"


def load(group: str, path: str, array: Any = None, column: str | None = None) -> Source:
    """Read and check the numbers of `<group>.path`, or of `data_path`. An `array` stands in for the file."""
    label = f"{path_key(group)}={path}"
    file = user_path(path, path_key(group)) if array is None else None
    try:
        table = None
        if file and file.suffix.lower() == ".npy":
            array = _read_npy(file, column)
        elif file:
            table = _read_text(file, group, column)
            array = table.values
        values = _checked(group, _as_floats(_shaped(group, array), group), table.lines if table else None)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror}. Give the path of a .npy or text file.") from None
    digest = hashlib.sha256(str(values.shape).encode())
    digest.update(values.astype("<f8", copy=False).data)
    reading = " × ".join(f"{length:,}" for length in values.shape) + " values"
    return Source(digest.hexdigest(), label, values, f"{reading} from {table.origin}" if table else reading)


def _read_npy(path: Path, column: str | None) -> np.ndarray:
    if column is not None:
        raise InputError(f"a .npy file has no column named {column!r}. Save that column alone.")
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"this is not a plain array of numbers ({error}). Use numpy.save.") from None


def _read_text(path: Path, group: str, column: str | None) -> Table:
    with path.open("rb") as file:
        content = file if path.is_file() else io.BytesIO(file.read(MAX_TEXT_BYTES + 1))  # a pipe can't be read twice
        if content.seek(0, io.SEEK_END) > MAX_TEXT_BYTES:
            raise InputError(f"a text file may have at most {MAX_TEXT_BYTES // 10**6} MB. Save it as .npy.")
        content.seek(0)
        with io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace") as text:
            return read_table(text, group == SAMPLES, column, f"{group}.column")


def _shaped(group: str, array: Any) -> np.ndarray:
    """Refuse a wrong or too large shape, before any value of a mapped file is read."""
    try:
        values = np.asarray(array)
    except ValueError:
        raise InputError("the rows of the array differ in length. For a sweep, give a list of NumPy arrays.") from None
    if group == SAMPLES:
        fits, wanted = values.ndim == 2, "a matrix with a row for each sample"
    else:
        if values.ndim == 0 or (values.ndim == 2 and 1 in values.shape):
            values = values.reshape(-1)
        fits = values.ndim == 1 or (values.shape == (len(values),) * 2 and group != "target")
        wanted = "one row or one column" + ", or a square covariance matrix" * (group != "target")
    if not (fits and values.size):
        raise InputError(f"the numbers have the shape {' × '.join(map(str, values.shape)) or '()'}. Give {wanted}.")
    for count, noun, limit in (
        (len(values), "rows", MAX_LISTED),
        (values[0].size, "columns", MAX_MATRIX),
        (values.size, "values", MAX_SAMPLE_VALUES),
    ):
        if count > limit:
            raise InputError(f"{count:,} {noun} are more than the limit of {limit:,}.")
    return values


def _as_floats(values: np.ndarray, group: str) -> Floats:
    """Return a copy. numpy.linalg.eigvals can give real values as complex ones, and features may be true or false."""
    if values.dtype.kind == "c" and not values.imag.any():
        values = values.real
    if values.dtype.kind not in "fiu" + "b" * (group == SAMPLES):
        raise InputError(f"the values must be real numbers, not {values.dtype}.")
    return np.add(values, 0.0, dtype=float, order="C", casting="unsafe")  # the sum turns -0.0 into 0.0


def _checked(group: str, values: Floats, lines: Sequence[int] | None) -> Floats:
    def place(index: Sequence[Any]) -> str:
        if lines is not None and lines[0] == lines[-1]:
            return f"row {lines[0]}, value {index[-1] + 1}"
        row = f"row {index[0] + 1 if lines is None else lines[index[0]]}"
        return row + "".join(f", column {column + 1}" for column in index[1:])

    def refuse(bad: np.ndarray, shown: Floats, why: str) -> None:
        if bad.any():
            index = np.unravel_index(bad.argmax(), bad.shape)
            raise InputError(f"{place(index)} is {shown[index]:g}, {why}.")

    refuse(~np.isfinite(values), values, "and every value must be a finite number")
    if group == SAMPLES and max(values.max(), -values.min()) > _LARGEST_FEATURE:
        refuse(np.abs(values) > _LARGEST_FEATURE, values, f"but no feature may be over {_LARGEST_FEATURE:g} in size")
    if group in ("target", SAMPLES):
        return values
    variances = values if values.ndim == 1 else values.diagonal()
    negative = variances < -NEGATIVE_TOLERANCE * max(variances.max(), 0)
    refuse(negative, variances, "but a variance can't be negative")
    if values.ndim == 1:
        return values
    work = values - values.T
    uneven = np.abs(work, out=work) > 1e-6 * max(values.max(), -values.min())
    refuse(uneven, values, "unlike its mirror image, but a covariance matrix is symmetric")
    return np.divide(np.add(values, values.T, out=work), 2, out=work)
