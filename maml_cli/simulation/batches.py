"""Which cells are simulated together, and what that costs. This imports no compiler."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maml_cli.arrays import Ints
from maml_cli.model.cell import CURVE_POINTS, Cell, Scoring

TEST_TASKS = 8  # per trial, where the risk of given weights has no closed form
BAYES_TASKS = 128  # per trial, for the Bayes error in that case
POOL_TASKS = 256  # a larger pool's training loss is estimated from this many of its tasks

_MOST_RUNS = 64  # enough to dilute the cost of drawing, and few enough to stay in cache
_MOST_BYTES = 2**28  # of the runs' own vectors


def draws_rows(cell: Cell, training: bool = True) -> bool:
    """Say whether data is drawn outright, not in O(d). A fixed rule, so a cell's numbers are its own.

    The O(d) draw needs Gaussian data, a known number of products, and a task that is met once.
    """
    return cell.data != "gaussian" or cell.learner == "imaml" or (training and cell.task_pool is not None)


def run_key(cell: Cell) -> tuple:
    """Return what tells one training run from another among cells that share their draws."""
    return cell.space, cell.alpha, cell.beta_tr, cell.sigma


def _draw_key(cell: Cell) -> tuple:
    sizes = cell.d, cell.n1, cell.n2, cell.inner_steps, cell.meta_batch, cell.task_pool
    return cell.seed, cell.data, cell.space.population, cell.learner, *sizes


def _vectors_held(cell: Cell, n: int, training: bool) -> int:
    return n if draws_rows(cell, training) else 2 * min(n, 2 * cell.inner_steps)


def _run_bytes(cell: Cell) -> int:
    keeps_iterates = len(cell.measures) > 1 or cell.iterate == "tail"
    return 8 * (cell.d + 8) * (7 + CURVE_POINTS * keeps_iterates)


def _data_bytes(cell: Cell) -> int:
    vectors = 16 + _vectors_held(cell, cell.n1, True) + _vectors_held(cell, cell.n2, True)
    vectors += (cell.scoring is not Scoring.CLOSED_FORM) * _vectors_held(cell, cell.m, False)
    if cell.space.population:  # each sample's inputs, the eigenvectors and the features' weights
        return 8 * (cell.d + 8 + cell.input_dim) * (vectors + 4 * cell.d)
    return 8 * (cell.d + 8) * vectors


@dataclass(frozen=True, eq=False)
class Batch:
    """Processes that share their random draws, and the trials that they all lack."""

    cells: tuple[Cell, ...]
    trials: Ints

    @cached_property
    def horizons(self) -> dict[tuple, int]:
        """The length of each training run."""
        horizons: dict[tuple, int] = defaultdict(int)
        for cell in self.cells:
            horizons[run_key(cell)] = max(horizons[run_key(cell)], cell.T)
        return dict(horizons)

    @cached_property
    def horizon(self) -> int:
        return max(self.horizons.values())

    @property
    def steps(self) -> int:
        """The SGD steps of all its runs and trials."""
        return sum(self.horizons.values()) * len(self.trials)

    @property
    def bytes(self) -> int:
        """The memory of one thread that simulates it."""
        runs = len(self.horizons) * max(map(_run_bytes, self.cells))
        return max(map(_data_bytes, self.cells)) + runs + 8 * self.cells[0].d * len(self.cells)

    @cached_property
    def trial_seconds(self) -> float:
        """A rough guess at one trial's time, to weigh the progress bar."""
        cell = self.cells[0]
        vectors = cell.n1 + cell.n2 if draws_rows(cell) else 2 + 2 * cell.inner_steps
        products = 20 if cell.learner == "imaml" else cell.inner_steps
        mean_runs = sum(self.horizons.values()) / self.horizon
        per_step = (cell.d + 20) * vectors * (2.5 + 0.2 * products * mean_runs) * 1e-9
        return per_step * cell.meta_batch * self.horizon


def fullest(cells: Iterable[Cell]) -> dict[str, Cell]:
    """Return, for each process that is simulated, the first of its cells with the most trials."""
    found: dict[str, Cell] = {}
    for cell in cells:
        if cell.trials and (cell.process not in found or cell.trials > found[cell.process].trials):
            found[cell.process] = cell
    return found


def batches(cells: Iterable[Cell], have: Mapping[str, Ints], workers: int) -> list[Batch]:
    """Group the trials that the cells want and that `have` doesn't list under their process."""
    groups: dict[tuple, dict[tuple, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for process, cell in fullest(cells).items():
        missing = np.arange(cell.trials)
        if process in have:
            missing = np.setdiff1d(missing, have[process], assume_unique=True)
        if len(missing):
            groups[_draw_key(cell), missing.tobytes()][run_key(cell)].append(cell)

    found = []
    for (_, packed), by_run in groups.items():
        runs, missing = list(by_run.values()), np.frombuffer(packed, np.int64).copy()
        most = min(_MOST_RUNS, max(1, _MOST_BYTES // max(_run_bytes(run[0]) for run in runs)))
        for_threads = workers // (len(missing) * len(groups))  # too few trials to go round
        count = min(len(runs), max(-(-len(runs) // most), for_threads))
        for i in range(count):
            chunk = runs[i * len(runs) // count : (i + 1) * len(runs) // count]
            found.append(Batch(tuple(cell for run in chunk for cell in run), missing))
    return found
