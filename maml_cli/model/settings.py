"""Every setting's type and range. Defaults and descriptions are in conf/."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from maml_cli.errors import InputError, suggestion

GROUPS = ("spectrum", "task_cov", "target")
LARGEST = 1e30  # of a scale or a rate, so that the fourth moments stay inside float64


@dataclass(frozen=True)
class Setting:
    """The values that one key may take."""

    kind: Literal["int", "float", "choice", "text", "bool"]
    low: float = 0
    high: float = LARGEST
    choices: tuple[str, ...] = ()
    optional: bool = False

    @property
    def numeric(self) -> bool:
        return self.kind in ("int", "float")

    def means_none(self, value: Any) -> bool:
        return self.optional and value in (None, "none", "None", "null")

    def check(self, key: str, value: Any, shown: str | None = None) -> Any:
        """Return `value` in the setting's own type, or refuse it. `shown` is how the user wrote it."""
        if self.means_none(value):
            return None
        if self.numeric:
            checked = self._number(value)
        elif self.kind == "bool":
            checked = value if isinstance(value, bool) else None
        else:
            allowed = isinstance(value, str) and value and (self.kind == "text" or value in self.choices)
            checked = value if allowed else None
        if checked is None:
            hint = suggestion(str(value), self.choices, "")
            shown = shown or ("null" if value is None else str(value)[:80])
            raise InputError(f"{key}={shown}: {key} must be {self._expected()}. {hint}".strip())
        return checked

    def check_rounded(self, key: str, value: float, formula: str) -> Any:
        """Check a formula's value, rounded first if the setting is a whole number."""
        rounded = round(value) if self.kind == "int" and math.isfinite(value) else value
        return self.check(key, rounded, f"{formula} (= {value:g})")

    def _number(self, value: Any) -> int | float | None:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        if not self.low <= value <= self.high:
            return None
        if self.kind == "float":
            return float(value) + 0.0  # the sum turns -0.0 into 0.0
        return int(value) if value == math.floor(value) else None

    def _expected(self) -> str:
        expected = {
            "int": f"a whole number from {self.low:g} to {self.high:g}",
            "float": f"a number from {self.low:g} to {self.high:g}",
            "choice": "one of " + ", ".join(self.choices),
            "text": "given, as text",
            "bool": "true or false",
        }[self.kind]
        return expected + (", or null" if self.optional else "")


_COUNT = Setting("int", 1, 1e18)
_EXPONENT = Setting("float", 0, 100)
_RATE = Setting("float", -LARGEST)
_POSITIVE = Setting("float", 1 / LARGEST)
_TEXT = Setting("text")

# The settings of a cell, in the order of the tables' columns. A group's own key holds its family's name.
SETTINGS = {
    "spectrum": _TEXT,
    "spectrum.p": _EXPONENT,
    "spectrum.q": _EXPONENT,
    "spectrum.rate": _EXPONENT,
    "spectrum.s": _COUNT,
    "spectrum.path": _TEXT,
    "spectrum.expr": _TEXT,
    "spectrum.scale": _POSITIVE,
    "task_cov": _TEXT,
    "task_cov.r": Setting("float", -30, 30),
    "task_cov.q": _EXPONENT,
    "task_cov.path": _TEXT,
    "task_cov.expr": _TEXT,
    "task_cov.scale": Setting("float"),
    "target": _TEXT,
    "target.q": _EXPONENT,
    "target.path": _TEXT,
    "target.expr": _TEXT,
    "target.scale": _RATE,
    "target.norm": Setting("float", optional=True),
    "data": Setting("choice", choices=("gaussian", "uniform", "rademacher", "random_features")),
    "input_dim": Setting("int", 1, 1e4),
    "learner": Setting("choice", choices=("maml", "fomaml", "imaml")),
    "inner_steps": Setting("int", 1, 1000),
    "meta_batch": Setting("int", 1, 1e6),
    "task_pool": Setting("int", 1, 1e12, optional=True),
    "iterate": Setting("choice", choices=("average", "last", "tail")),
    "d": _COUNT,
    "T": Setting("int", 1, 1e12),
    "n1": _COUNT,
    "n2": Setting("int", 1, 1e12),  # beyond, g = n2 min(π/h) would magnify rounding error
    "m": _COUNT,
    "alpha": _POSITIVE,
    "beta_tr": _RATE,
    "beta_te": _RATE,
    "sigma": Setting("float"),
    "bounds": Setting("choice", choices=("tight", "paper")),
    "epsilon": Setting("float", 1e-300, optional=True),
    "trials": Setting("int", 0, 1e7),
    "seed": Setting("int", 0, 1e18),
}

# An interpolation such as ${beta_tr}, which ties one setting to another in each cell.
TIE = re.compile(r"\$\{(" + "|".join(map(re.escape, SETTINGS)) + r")\}")

# These steer a run and never change a number.
STEERING = {
    "workers": Setting("int", 1, 1024, optional=True),
    "plot": Setting("bool"),
    "directions": Setting("bool"),
    "resume": Setting("text", optional=True),
    "dry_run": Setting("bool"),
}


def group_keys(group: str) -> list[str]:
    """Return the group's own key and those of all its families' parameters."""
    return [key for key in SETTINGS if key.partition(".")[0] == group]
