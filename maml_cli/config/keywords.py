"""Turns the keywords of a Python call into settings. It imports neither Hydra nor pandas."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from maml_cli.errors import InputError
from maml_cli.inputs.sources import SAMPLES, path_key
from maml_cli.model.settings import GROUPS

Arrays = dict[tuple[str, str], Any]  # by group and by the name that stands in for a path

_PATH_GROUPS = {path_key(group): group for group in (*GROUPS, SAMPLES)}


def flatten(settings: Mapping[str, Any]) -> tuple[dict[str, Any], Arrays]:
    """Return plain values under dotted keys, and the arrays that stand in for files.

    An array's path is `<array>`, or `<array 1>`, `<array 2>`, … in a list or in `cases`.
    """
    arrays: Arrays = {}
    values = _layer({key: value for key, value in settings.items() if key != "cases"}, arrays, numbered=False)
    if (cases := settings.get("cases")) is not None:
        if not isinstance(cases, list | tuple) or not all(isinstance(case, Mapping) for case in cases):
            raise InputError("cases must be a list of dicts, each with the settings of one job.")
        values["cases"] = [_layer(case, arrays, numbered=True) for case in cases]
    return values, arrays


def _layer(settings: Mapping[str, Any], arrays: Arrays, numbered: bool) -> dict[str, Any]:
    dotted: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            dotted |= {key if name == "name" else f"{key}.{name}": item for name, item in value.items()}
        elif key in GROUPS and not _names_families(key, value):
            dotted |= {key: "file", path_key(key): value}
        else:
            dotted[key] = value
    return {
        key: _paths(_PATH_GROUPS[key], value, arrays, numbered) if key in _PATH_GROUPS else _plain(value)
        for key, value in dotted.items()
    }


def _names_families(group: str, value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, str) or value is None or _is_text_array(value)
    if any(isinstance(item, Mapping) for item in value) or len({isinstance(item, str) for item in value}) > 1:
        raise InputError(f"{group}: a list holds only names, or only arrays and paths. Mix them with cases=[…].")
    return not value or isinstance(value[0], str)


def _is_text_array(value: Any) -> bool:
    return _is_array(value) and np.ndim(value) == 1 and len(value) > 0 and isinstance(np.asarray(value)[0], str)


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and np.ndim(value) > 0


def _paths(group: str, value: Any, arrays: Arrays, numbered: bool) -> Any:
    """Return a path or a list of them. Nested lists of numbers are one array, and a list of arrays is a sweep."""
    if value is None or isinstance(value, str | os.PathLike) or _is_text_array(value):
        return _plain(value)
    if isinstance(value, list | tuple) and any(isinstance(x, str | os.PathLike) or _is_array(x) for x in value):
        if group != "target" and _could_be_covariance(value):
            raise InputError(
                f"{group}: these {len(value)} arrays may be a sweep, or the rows of one symmetric matrix. "
                "Give a matrix as np.array(rows), and a sweep as cases=[…]."
            )
        return [_paths(group, item, arrays, numbered=True) for item in value]

    own = {name: array for (owner, name), array in arrays.items() if owner == group}
    name = f"<array {len(own) + 1}>" if numbered else "<array>"
    name = next((earlier for earlier, array in own.items() if array is value), name)
    arrays[group, name] = value
    return name


def _could_be_covariance(rows: list | tuple) -> bool:
    if len(rows) < 2 or not all(_is_array(row) and np.shape(row) == (len(rows),) for row in rows):
        return False
    matrix = np.array(rows)
    return matrix.dtype.kind in "fiu" and np.abs(matrix - matrix.T).max() <= 1e-6 * np.abs(matrix).max()


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if hasattr(value, "__len__") and not isinstance(value, str) else value
