"""The words on a figure. The user's own text is never read as TeX."""

import re
from typing import Any

from maml_cli.model.settings import GROUPS, SETTINGS, TIE
from maml_cli.report.tables import Tables
from maml_cli.report.text import short

_SYMBOLS = {
    "alpha": r"$\alpha$",
    "beta_tr": r"$\beta_\mathrm{tr}$",
    "beta_te": r"$\beta_\mathrm{te}$",
    "sigma": r"$\sigma$",
    "epsilon": r"$\epsilon$",
    "n1": "$n_1$",
    "n2": "$n_2$",
    "m": "$m$",
    "d": "$d$",
    "T": "$T$",
    "lambda_1": r"$\lambda_1$",
}
_MEANINGS = {
    "alpha": "step size",
    "beta_tr": "training adaptation rate",
    "beta_te": "test adaptation rate",
    "sigma": "label noise",
    "n1": "inner samples",
    "n2": "outer samples",
    "m": "test samples",
    "d": "dimension",
    "T": "SGD steps",
}
_QUANTITIES = {
    "risk": "excess risk",
    "exact_risk": "exact excess risk",
    "empirical_risk": "empirical excess risk",
    "test_loss": "test loss",
    "train_loss": "training loss on the pool",
    "stopping_time": "stopping time",
    "step": "SGD step",
    "step/task_pool": "passes over the pool",
    "exact_variance": "variance part of the risk",
}
_FIRST = ("alpha", "beta_tr", "beta_te", "T", "d", "n1", "n2", "m", "sigma")
_UNREMARKABLE = {"inner_steps": 1, "meta_batch": 1, "task_pool": None, "epsilon": None, "target.norm": None}
_UNREMARKABLE |= {"spectrum.scale": 1, "target.scale": 1}
_LONGEST = 48


def plain(text: str) -> str:
    return text.replace("$", r"\$")


def value_label(value: Any) -> str:
    text = TIE.sub(r"\1", short(value))
    return plain(text if len(text) <= _LONGEST else f"…{text[-_LONGEST:]}")


def axis_label(name: str) -> str:
    if name in _SYMBOLS:
        return f"{_MEANINGS.get(name, '')} {_SYMBOLS[name]}".strip()
    spaced = plain(name.replace("**", "^").replace("*", " × ").replace("/", " / "))
    return _QUANTITIES.get(name) or re.sub(r"[\w.]+", lambda word: _SYMBOLS.get(word[0], word[0]), spaced)


def quantity_label(name: str) -> str:
    """Return a y axis's label. There the exact risk comes with its Monte Carlo points."""
    return axis_label("risk" if name == "exact_risk" else name)


def settings_label(given: dict[str, Any], keys: list[str]) -> str:
    return ", ".join(f"{_SYMBOLS.get(key, key)} = {value_label(given[key])}" for key in keys if key in given)


def caption(tables: Tables, with_bounds: bool) -> list[str]:
    """Return phrases that name the fixed settings, α first, and the bounds' constants."""
    given: dict[str, Any] = {}
    for record in tables.records:
        given |= record.given
    hidden = {*tables.axes, "bounds", *(key for key, value in _UNREMARKABLE.items() if given.get(key) == value)}
    if not any(record.settings["data"] == "random_features" for record in tables.records):
        hidden.add("input_dim")
    counts = set(tables.results["trials"].tolist()) - {0}
    if not counts:
        hidden |= {"trials", "seed"}
    elif len(counts) > 1:
        given["trials"] = f"{min(counts)} to {max(counts)}"
    else:
        given["trials"] = counts.pop()
    keys = dict.fromkeys([*_FIRST, *(key for key in SETTINGS if key.partition(".")[0] in GROUPS), *SETTINGS])
    phrases = []
    for key in keys:
        if key in given and key not in hidden:
            values = {record.settings.get(key) for record in tables.records}
            same = (
                f" = {short(values.pop())}" if len(values) == 1 and values != {given[key]} and key != "trials" else ""
            )
            phrases.append(settings_label(given, [key]) + plain(same))
    if with_bounds and "bounds" not in tables.axes:
        constants = tables.results[["c", "f", "g"]].dropna().drop_duplicates()
        kind = "tight" if given["bounds"] == "tight" else "the paper's printed"
        named = ", ".join(f"${name}$ = {short(value, 3)}" for name, value in constants.iloc[0].items())
        phrases.append(f"bounds with {kind} constants" + f" ({named})" * (len(constants) == 1))
    return phrases
