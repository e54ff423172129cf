"""Paths as users type them."""

import os
from pathlib import Path

from maml_cli.errors import InputError


def user_path(text: str | os.PathLike, setting: str) -> Path:
    """Return a path with its ~ expanded. `setting` names it in a refusal."""
    if "\0" in str(text):
        raise InputError(f"{setting}={str(text)!r}: a path can't hold a null character.")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise InputError(
            f"{setting}={text}: {Path(text).parts[0]} is no known home folder. Give the full path."
        ) from None
