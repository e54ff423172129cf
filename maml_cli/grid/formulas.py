"""Which settings are formulas, and what each may use."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from maml_cli.errors import InputError, suggestion
from maml_cli.inputs import formula
from maml_cli.model.declaration import Stage
from maml_cli.model.laws import LAWS, Dependent
from maml_cli.model.settings import SETTINGS, TIE, group_keys

BEST = "best"
RESULTS = ("lambda_1", "trace", "alpha_stable", "alpha_max")  # that a formula may use

_NAMES = [*(key for key, setting in SETTINGS.items() if setting.numeric), *RESULTS, BEST]
_TUNABLE = [key for key, setting in SETTINGS.items() if setting.tunable]
_SPECTRUM = [*group_keys("spectrum"), "d"]
# A limit on α is taken to depend on all that reaches training, unless it is listed here.
_NOT_IN_LIMITS = {*group_keys("task_cov"), *group_keys("target"), "sigma", "alpha", "seed"}
_LIMITS = [key for key, setting in SETTINGS.items() if setting.stage in (Stage.DRAWS, Stage.TRAINING)]
_LIMITS = [*(key for key in _LIMITS if key not in _NOT_IN_LIMITS), "moment_samples"]


def is_formula(key: str, value: Any) -> bool:
    """Say whether a value depends on its cell. That includes ties such as ${beta_tr}."""
    if not isinstance(value, str) or SETTINGS[key].kind == "choice":
        return False
    return not SETTINGS[key].means_none(value) if SETTINGS[key].numeric else bool(TIE.search(value))


@contextmanager
def naming(key: str, text: str) -> Iterator[None]:
    """Put the key and the formula before the message of any fault in it."""
    try:
        yield
    except formula.FormulaError as error:
        raise InputError(f"{key}={text[:80]}: {str(error).rstrip('.')}" + "." * (str(error)[-1] != "?")) from None


def check_formula(key: str, text: str) -> None:
    """Refuse a name that a formula for this setting can't use. A text setting's own words need no check."""
    setting = SETTINGS[key]
    if not (setting.numeric or setting.variables) or text in setting.choices:
        return
    known: Sequence[str] = setting.variables or _NAMES
    with naming(key, text):
        for name in formula.names(TIE.sub(r"\1", text)):
            if name == BEST and not setting.tunable:
                raise formula.FormulaError(f"only {', '.join(_TUNABLE)} can be best. Pick others with report.best_over")
            if name not in known:
                words = ", ".join(setting.choices) or "a number"
                allowed = " and ".join(setting.variables) or "numeric settings and " + ", ".join(RESULTS)
                hint = suggestion(name, [*known, *setting.choices], f"Give {words}, or a formula of {allowed}")
                raise formula.FormulaError(f"{name} is not known. {hint}")


def needs(result: str, given: Mapping[str, Any]) -> list[str]:
    """Return the settings that one of the RESULTS depends on."""
    keys = list(_SPECTRUM if result in ("lambda_1", "trace") else _LIMITS)
    if isinstance(law := LAWS[given["data"]], Dependent):
        keys += [law.setting, "seed"]
    if result == "alpha_max" and given["bounds"] == "paper":
        keys.append("beta_te")
    if result == "alpha_stable" and given.get("schedule") not in SETTINGS["schedule"].choices:
        keys.append("T")
    return keys


def _uses(key: str, given: Mapping[str, Any]) -> set[str]:
    """Return the names in a setting's formula, and the settings behind any result among them."""
    text = given[key]
    names = set(formula.names(TIE.sub(r"\1", text)) if SETTINGS[key].numeric else TIE.findall(text))
    return names.union(*(needs(result, given) for result in names.intersection(RESULTS)))


def tuned_keys(given: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Return the settings that are `best`, and the others whose formulas follow them."""
    if not any(isinstance(given.get(key), str) and BEST in given[key] for key in _TUNABLE):
        return [], []
    uses = {key: _uses(key, given) for key, value in given.items() if is_formula(key, value)}
    tuned = [key for key, names in uses.items() if BEST in names]
    moving = list(tuned)
    while more := [key for key, names in uses.items() if key not in moving and names.intersection(moving)]:
        moving += more
    for key in moving:
        if not (SETTINGS[key].tunable or SETTINGS[key].stage == Stage.REPORT):
            raise InputError(
                f"{key}={given[key]}: it follows a setting that is best, whose value depends on {key} itself. "
                "Give one of these a number."
            )
    return tuned, moving[len(tuned) :]
