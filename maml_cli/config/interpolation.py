"""Resolves ${…}. OmegaConf does the work, once we have filled in the names that the composed config gets wrong.

That config holds no typed setting, and Hydra's `${hydra:…}` answers only inside a Hydra job.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maml_cli.errors import InputError
from maml_cli.model.settings import GROUPS, SETTINGS, STEERING, TIE

CHOICES = {group: f"hydra.runtime.choices.{group}" for group in GROUPS}

_FAMILY_NAME = re.compile(r"\$\{(" + "|".join(GROUPS) + r")\.name\}")
_OWN = re.compile(r"(?<!\\)\$\{(" + "|".join(map(re.escape, [*SETTINGS, *STEERING, *CHOICES.values()])) + r")\}")


def each_text(change: Callable[[str], Any], value: Any) -> Any:
    """Return nested lists and dicts with `change` applied to every string."""
    if isinstance(value, dict):
        return {key: each_text(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def escaped(value: Any) -> Any:
    """Return the value that resolves to `value`, whatever its text holds."""
    return each_text(lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text), value)


def untied(settings: dict[str, Any], key: str) -> Any:
    """Return a setting's value, or that of the setting to which it is tied."""
    for _ in settings:  # a circle is refused when its cell is made
        if not (isinstance(settings[key], str) and (tie := TIE.fullmatch(settings[key])) and tie[1] in settings):
            break
        key = tie[1]
    return settings[key]


class Scope:
    """What the names inside ${…} stand for.

    Args:
        hydra: Hydra's node, with its interpolations as written.
        lookup: gives the text for a setting, a steering key or one of CHOICES.
    """

    def __init__(self, hydra: dict[str, Any], lookup: Callable[[str], str]) -> None:
        self._hydra, self._lookup = hydra, lookup
        self._known: dict[str, Any] = {}

    def resolve(self, key: str, value: Any) -> Any:
        return each_text(lambda text: self._resolve(key, text) if "${" in text else text, value)

    def _resolve(self, key: str, text: str) -> Any:
        if text not in self._known:
            try:
                filled = self._filled(text)
                config = self._config if "${hydra." in filled else OmegaConf.create()
                config.value = filled
                value: Any = config.value
                self._known[text] = OmegaConf.to_container(value) if OmegaConf.is_config(value) else value
            except (OmegaConfBaseException, RecursionError) as error:
                cause = "it refers to itself, or is nested too deeply"
                cause = cause if "Recursion" in repr(error) else str(error).splitlines()[0].rstrip(".")
                raise InputError(
                    f"{key}={text[:80]}: {cause[:200]}. Check what stands inside ${{…}}, or write \\${{ for plain text."
                ) from None
        return self._known[text]

    def _filled(self, text: str) -> str:
        text = _FAMILY_NAME.sub(r"${\1}", text.replace("${hydra:", "${hydra."))
        return _OWN.sub(lambda name: escaped(self._lookup(name[1])), text)

    @cached_property
    def _config(self) -> DictConfig:
        return OmegaConf.create({"hydra": each_text(self._filled, self._hydra)})
