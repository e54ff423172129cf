"""Paths as users type them."""

import os
from pathlib import Path

from maml_cli.errors import InputError

_LONGEST_NAME = 255


def user_path(text: str | os.PathLike, setting: str) -> Path:
    """Return a path with its ~ expanded. `setting` names it in a refusal."""
    if "\0" in str(text):
        raise InputError(f"{setting}={str(text)!r}: a path can't hold a null character.")
    if any(len(os.fsencode(name)) > _LONGEST_NAME for name in Path(text).parts):
        raise InputError(f"{setting}={str(text)[:80]}…: a name in a path may have at most {_LONGEST_NAME} bytes.")
    try:
        return Path(text).expanduser() if str(text).startswith("~") else Path(text)  # ./~ is a plain name
    except RuntimeError:
        raise InputError(
            f"{setting}={text}: {Path(text).parts[0]} is no known home folder. Give the full path."
        ) from None
