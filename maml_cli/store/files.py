"""Writing files whole or not at all, and reading arrays back."""

import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

DAMAGE = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)  # what reading a damaged .npz raises


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the name `path` only once all of it is on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_arrays(path: Path, *names: str) -> list[np.ndarray]:
    with path.open("rb") as file, np.load(file) as saved:
        return [saved[name] for name in names]


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(encoded(text))


def encoded(text: str) -> bytes:
    return text.encode("utf-8", errors="backslashreplace")
