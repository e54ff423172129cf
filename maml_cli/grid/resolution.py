"""Gives each formula its value, cell by cell."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from maml_cli.errors import InputError
from maml_cli.grid.checks import check_data, check_process
from maml_cli.grid.formulas import BEST, RESULTS, check_formula, is_formula, naming, needs
from maml_cli.inputs import formula
from maml_cli.inputs.sources import SAMPLES, Inputs, Source, path_key
from maml_cli.model.cell import Cell
from maml_cli.model.declaration import NO_NEUTRAL
from maml_cli.model.directions import directions
from maml_cli.model.settings import GROUPS, SETTINGS, TIE
from maml_cli.theory import coverage, reliability
from maml_cli.theory.constants import constants

_STAND_INS = {
    key: (1 if setting.numeric else "1") if setting.neutral is NO_NEUTRAL else setting.neutral
    for key, setting in SETTINGS.items()
} | {"beta_tr": 0.0, "beta_te": 0.0, "trials": 0}


class Resolver:
    """Works out one cell's settings, each when it is first needed."""

    def __init__(self, given: Mapping[str, Any], inputs: Inputs, best: Mapping[str, float] | None = None) -> None:
        """`best` is what that word means in the formula of each setting that is tuned."""
        self._given, self._inputs, self._best = given, inputs, best or {}
        self._known = {key: value for key, value in given.items() if not is_formula(key, value)}
        self._waiting: list[str] = []
        if given["d"] is None:
            del self._known["d"]

    def cell(self, needed: Iterable[str] = SETTINGS) -> Cell:
        """Return the cell. A formula that is not `needed` is not worked out, and gets a harmless stand-in."""
        for key in needed:
            if key in self._given:
                self._value(key)
        groups = [group for group in (*GROUPS, SAMPLES) if self._given.get(path_key(group))]
        files = {path_key(group): self._source(group) for group in groups}
        return Cell.from_settings({key: _STAND_INS[key] for key in self._given} | self._known, files)

    def _source(self, group: str) -> Source:
        column = self._value(f"{group}.column") if f"{group}.column" in self._given else None
        return self._inputs.source(group, self._value(path_key(group)), column)

    def _value(self, name: str) -> Any:
        if name in self._known:
            return self._known[name]
        if name == BEST:
            return self._best[self._waiting[-1]]
        if name in self._waiting:
            cycle = " → ".join([*self._waiting[self._waiting.index(name) :], name])
            raise formula.FormulaError(f"it depends on itself ({cycle}). Give one of these a number")
        if name not in self._given and name not in RESULTS:
            raise formula.FormulaError(f"this cell has no {name}")
        self._waiting.append(name)
        value = self._result(name) if name in RESULTS else self._setting(name)
        self._waiting.pop()
        if name not in RESULTS:
            self._known[name] = value
        return value

    def _number(self, name: str) -> float:
        if (value := self._value(name)) is None:
            raise formula.FormulaError(f"{name} has no value")
        return value

    def _setting(self, key: str) -> Any:
        text, setting = self._given[key], SETTINGS[key]
        if text is None:
            return self._d_from_file()
        with naming(key, text):
            if tie := TIE.fullmatch(text):
                return setting.check(key, self._value(tie[1]), text)
            if setting.numeric:
                return setting.check_rounded(key, float(formula.evaluate(TIE.sub(r"\1", text), self._number)), text)

            def fill(tie: re.Match) -> str:
                value = self._value(tie[1])
                return f"({value})" if setting.variables else str(value)

            filled = setting.check(key, TIE.sub(fill, text))
        check_formula(key, filled)
        return filled

    def _d_from_file(self) -> int:
        if self._given.get(path_key(SAMPLES)):
            return self._source(SAMPLES).values.shape[1]
        if self._given.get(path_key("spectrum")):
            return len(self._source("spectrum").values)
        raise InputError(
            "d=null: give d, or a file that sets it. data=file needs data_path, and spectrum=file its path."
        )

    def _result(self, name: str) -> float:
        cell = self.cell(needs(name, self._given))
        if name in ("lambda_1", "trace"):
            top = check_data(cell)
            return directions(cell.space).trace if name == "trace" else top
        check_process(cell)
        cell = replace(cell, iterate=SETTINGS["iterate"].neutral)  # the limits belong to the training run
        with np.errstate(all="ignore"):
            if reason := (coverage.without_bounds if name == "alpha_max" else coverage.without_stability)(cell):
                raise formula.FormulaError(f"{name} is not known for {reason}. Give a number")
            if name == "alpha_stable":
                if limit := reliability.stability_limit(cell):
                    return limit
                raise formula.FormulaError("no alpha is stable, since the meta-Hessian is not positive. Change beta_tr")
            if limits := constants(cell):
                return limits.alpha_max
        raise formula.FormulaError("with bounds=paper, alpha_max needs both |beta| below 1/lambda_1")
