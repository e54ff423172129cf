"""Gives each formula its value, cell by cell."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from maml_cli.errors import InputError, suggestion
from maml_cli.grid.checks import check_process, check_space
from maml_cli.inputs import formula, sources
from maml_cli.inputs.sources import Inputs
from maml_cli.model.cell import Cell
from maml_cli.model.directions import directions
from maml_cli.model.settings import GROUPS, SETTINGS, TIE, group_keys
from maml_cli.theory import coverage
from maml_cli.theory.constants import constants
from maml_cli.theory.moments import moments

_SPECTRUM = (*group_keys("spectrum"), "d")
_TRAINING = (*_SPECTRUM, "n1", "n2", "beta_tr", "inner_steps", "meta_batch", "task_pool")
# The results that a formula may use, and the settings that each depends on.
_DERIVED = {
    "lambda_1": _SPECTRUM,
    "trace": _SPECTRUM,
    "alpha_stable": _TRAINING,
    "alpha_max": _TRAINING,
    "best": tuple(key for key in SETTINGS if key not in ("alpha", "trials", "epsilon", "seed")),
}
_STAND_INS = {key: 1 if setting.numeric else "1" for key, setting in SETTINGS.items()} | {"beta_te": 0}
_NAMES = [*(key for key, setting in SETTINGS.items() if setting.numeric), *_DERIVED]


def is_formula(key: str, value: Any) -> bool:
    """Say whether a value depends on its cell. That includes ties such as ${beta_tr}."""
    if not isinstance(value, str):
        return False
    return not SETTINGS[key].means_none(value) if SETTINGS[key].numeric else bool(TIE.search(value))


@contextmanager
def naming(key: str, text: str) -> Iterator[None]:
    """Put the key and the formula before the message of any fault in it."""
    try:
        yield
    except formula.FormulaError as error:
        raise InputError(f"{key}={text[:80]}: {str(error).rstrip('.')}" + "." * (str(error)[-1] != "?")) from None


def check_formula(key: str, text: str, known: list[str] = _NAMES) -> None:
    with naming(key, text):
        for name in formula.names(TIE.sub(r"\1", text)):
            if name not in known:
                allowed = "numeric settings and " + ", ".join(_DERIVED) if known is _NAMES else " and ".join(known)
                hint = suggestion(name, known, f"Give a number, or a formula of {allowed}")
                raise formula.FormulaError(f"{name} is not known. {hint}")


class Resolver:
    """Works out one cell's settings, each when it is first needed."""

    def __init__(self, given: dict[str, Any], inputs: Inputs) -> None:
        self._given, self._inputs = given, inputs
        self._known = {key: value for key, value in given.items() if not is_formula(key, value)}
        self._waiting: list[str] = []
        if given["d"] is None:
            del self._known["d"]

    def cell(self, needed: Iterable[str] = SETTINGS) -> Cell:
        """Return the cell. A formula that is not `needed` is not worked out, and gets a harmless stand-in."""
        for key in needed:
            if key in self._given:
                self._value(key)
        files = {f"{group}.path": self._source(group) for group in GROUPS if self._given[group] == "file"}
        if self._given.get("data_path"):
            files["data_path"] = self._inputs.source("data_path", self._value("data_path"))
        return Cell.from_settings({key: _STAND_INS[key] for key in self._given} | self._known, files)

    def _source(self, group: str) -> sources.Source:
        column = self._value(f"{group}.column") if f"{group}.column" in self._given else None
        return self._inputs.source(group, self._value(f"{group}.path"), column)

    def _value(self, name: str) -> Any:
        if name in self._known:
            return self._known[name]
        if name in self._waiting:
            cycle = " → ".join([*self._waiting[self._waiting.index(name) :], name])
            raise formula.FormulaError(f"it depends on itself ({cycle}). Give one of these a number")
        if name not in self._given and name not in _DERIVED:
            raise formula.FormulaError(f"this cell has no {name}")
        self._waiting.append(name)
        value = self._derived(name) if name in _DERIVED else self._setting(name)
        self._waiting.pop()
        if name not in _DERIVED:
            self._known[name] = value
        return value

    def _number(self, name: str) -> float:
        if (value := self._value(name)) is None:
            raise formula.FormulaError(f"{name} has no value")
        return value

    def _setting(self, key: str) -> Any:
        text, setting = self._given[key], SETTINGS[key]
        if text is None:
            if self._given.get("data_path"):
                return self._inputs.source("data_path", self._value("data_path")).values.shape[1]
            if self._given["spectrum"] != "file":
                raise InputError("d=null: d must be a whole number, unless spectrum=file sets it.")
            return len(self._source("spectrum").values)
        with naming(key, text):
            if tie := TIE.fullmatch(text):
                return setting.check(key, self._value(tie[1]), text)
            if setting.numeric:
                return setting.check_rounded(key, float(formula.evaluate(TIE.sub(r"\1", text), self._number)), text)
            filled = setting.check(key, TIE.sub(self._filled(key), text))
        if key.endswith(".expr"):
            check_formula(key, filled, ["k", "d"])
        return filled

    def _filled(self, key: str) -> Any:
        def fill(tie: re.Match) -> str:
            value = self._value(tie[1])
            return f"({value})" if key.endswith(".expr") else str(value)

        return fill

    def _derived(self, name: str) -> float:
        extra = ("input_dim", "seed") * (self._given["data"] == "random_features")
        extra += ("beta_te",) * (name == "alpha_max" and self._given["bounds"] == "paper")
        cell = self.cell(_DERIVED[name] + extra)
        if name in ("lambda_1", "trace"):
            check_space(cell.space)
            found = directions(cell.space)
            return found.trace if name == "trace" else float(found.lam[0])
        check_process(cell)
        if name != "best":
            cell = replace(cell, iterate="average")  # the limits belong to the training run
        if reason := (coverage.without_bounds if name == "alpha_max" else coverage.without_exact_risk)(cell):
            raise formula.FormulaError(f"{name} is not known for {reason}. Give a number")
        with np.errstate(all="ignore"):
            if name == "best":
                from maml_cli.theory.tuning import best_alpha  # imports the compiler

                return best_alpha(cell)
            if name == "alpha_stable":
                if limit := moments(cell).alpha_stable:
                    return limit
                raise formula.FormulaError("no alpha is stable for fomaml once beta_tr ≥ 1/lambda_1. Lower beta_tr")
            if limits := constants(cell):
                return limits.alpha_max
        raise formula.FormulaError("with bounds=paper, alpha_max needs both |beta| below 1/lambda_1")
