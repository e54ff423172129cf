"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the key, the value and the fix."""


class LaunchError(RuntimeError):
    """A launcher started none of its jobs. The message says why, once for them all."""


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    """Return "Did you mean …?" if a known word is near `word`, else `otherwise`."""
    spelled = {name.lower(): name for name in known}
    near = get_close_matches(word.lower(), spelled, n=1)
    return f"Did you mean {spelled[near[0]]}?" if near else otherwise
