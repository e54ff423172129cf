"""The product of axes, and its limit. A sweep's axes make jobs, and a job's lists make cells."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from maml_cli.errors import InputError

MAX_CELLS = 100_000


def check_size(grids: Iterable[Iterable[int]]) -> None:
    """Refuse too many cells, from the lengths of each grid's axes alone."""
    count = 0
    for lengths in grids:
        count += math.prod(lengths)
        if count > MAX_CELLS:
            raise InputError(
                f"The grid has {count:,} cells or more, and the limit is {MAX_CELLS:,}. "
                "Split it into several runs and merge them with maml-report."
            )


def combinations(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    """Yield every choice of one value for each key. The last key changes fastest."""
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
