"""Reads one `key=value` with Hydra's parser, and mends what that parser gets wrong for us."""

import re
from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, QuotedString, RangeSweep
from hydra.errors import HydraException

from maml_cli.config.defaults import check_key, options
from maml_cli.errors import InputError
from maml_cli.figures.choice import FIGURE_KEYS
from maml_cli.grid.axes import MAX_CELLS
from maml_cli.inputs import formula
from maml_cli.model.settings import GROUPS, SETTINGS, STEERING

FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
KEYS = (*SETTINGS, *STEERING, "experiment", *FIGURE_KEYS, *FOLDER_KEYS)

_TEXT_KEYS = {"resume", "figure.title", *FOLDER_KEYS, *(key for key in SETTINGS if key.endswith((".path", ".expr")))}
_HYDRA_FUNCTION = re.compile(r"(range|choice|interval|glob|sort|shuffle|tag|int|float|str|bool)\(")


@dataclass(frozen=True)
class Override:
    key: str
    values: list[Any]  # one for each job that it makes


def key_of(text: str) -> str:
    return text.partition("=")[0].strip().lstrip("+~")


def is_for_hydra(text: str) -> bool:
    return key_of(text).startswith(("hydra.", "hydra/")) and key_of(text) not in FOLDER_KEYS


def parse(text: str, multirun: bool) -> Override:
    key, raw = key_of(text), text.partition("=")[2].strip()
    if text.startswith("~"):
        raise InputError(f"{text}: a setting can't be removed. Give it a value, or leave it out.")
    if "=" not in text:
        raise InputError(f"{text}: write a setting as key=value, with no spaces, and quote a list: 'T=[10, 20]'.")
    check_key(key, text, KEYS)
    if not raw:
        raise InputError(f"{text}: give {key} a value.")
    if key in FIGURE_KEYS and key not in _TEXT_KEYS:  # FigureChoice reads these, as it does maml-report's flags
        return Override(key, [None if raw == "null" else raw.strip("\"'")])
    try:
        values = _hydra_values(key, raw, text)
    except (HydraException, RecursionError):
        if _HYDRA_FUNCTION.match(raw):
            raise InputError(f"{text}: Hydra can't read this. A sweep is 1,2,3 or range(first,stop,step).") from None
        values = [raw] if key in _TEXT_KEYS else _unquoted_formulas(raw)
    if key in _TEXT_KEYS and len(values) > 1 and not (multirun and key in SETTINGS):
        values = [raw]  # the comma is part of the text
    elif key in _TEXT_KEYS and not all(isinstance(value, str | list | None) for value in values):
        values = raw.split(",")  # Hydra read a name such as 2024 as a number
    if len(values) > 1 and key not in SETTINGS:
        raise InputError(f"{text}: {key} can't be swept. Give one value.")
    if len(values) > 1 and not multirun:
        comma = " A decimal mark is a point." * bool(re.fullmatch(r"-?\d+,\d+", raw))
        raise InputError(f"{text}: several values need -m, or a list such as '{key}=[1,2]' or linspace(…).{comma}")
    return Override(key, values)


def _hydra_values(key: str, raw: str, text: str) -> list[Any]:
    parsed = OverridesParser.create().parse_overrides([f"key={raw}"])[0]
    if not parsed.is_sweep_override():
        return [parsed.value()]
    sweep = parsed.value()
    if isinstance(sweep, RangeSweep):
        return _range(sweep, text)
    if isinstance(sweep, Glob) and key in GROUPS:
        return sweep.filter([name for name in options(key) if name not in ("file", "formula")]) or [raw]
    if not parsed.is_choice_sweep() or isinstance(sweep, Glob):
        raise InputError(f"{text}: a sweep needs its values listed, as in 1,2,3 or range(first,stop,step).")
    return [_plain(value) for value in parsed.sweep_iterator()]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.text if isinstance(value, QuotedString) else value


def _range(sweep: RangeSweep, text: str) -> list[Any]:
    """Count in decimal: Hydra's own range(-0.9,0.9,0.1) passes through 2.78e-17 and not 0."""
    ends = sweep.start, sweep.stop, sweep.step
    start, stop, step = (Decimal(repr(end)) for end in ends)
    count = ceil((stop - start) / step) if step and all(end.is_finite() for end in (start, stop, step)) else 0
    if not 0 < count <= MAX_CELLS:
        raise InputError(f"{text}: a range must hold from 1 to {MAX_CELLS:,} values. Check its step.")
    kind = int if all(isinstance(end, int) for end in ends) else float
    return [kind(start + i * step) for i in range(count)]


def _unquoted_formulas(raw: str) -> list[Any]:
    """Split at the outermost commas. Hydra's grammar can't hold a formula with parentheses."""
    pieces = [piece.strip("\"'") for piece in formula.split(raw)]
    return [_unquoted_formulas(piece[1:-1]) if re.fullmatch(r"\[[^\[]*\]", piece) else piece for piece in pieces]
