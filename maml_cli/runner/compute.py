"""The two kinds of computing: each cell's theory, and the trials that are missing."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from maml_cli.arrays import Floats, Ints
from maml_cli.model.cell import Cell
from maml_cli.model.prediction import Prediction
from maml_cli.request import Request
from maml_cli.runner.threads import Stop, run_tasks
from maml_cli.simulation.batches import Batch
from maml_cli.store.trials import Trials

Progress = Callable[[float], None]  # takes the share of the work that is done
Failures = dict[str, str]  # a traceback for each process that failed

_PIECE_SECONDS = 0.2


def _described(error: Exception) -> str:
    return "".join(traceback.format_exception(error))


def predict(
    cells: list[Cell], request: Request, workers: int, stop: Stop, progress: Progress
) -> tuple[dict[int, Prediction], Failures]:
    """Return the theory of each cell that was reached, under its place in the list."""
    from maml_cli.theory import prediction  # imports the compiler

    found: dict[int, Prediction] = {}
    failures: Failures = {}
    for place, result in run_tasks(
        lambda place: prediction.predict(cells[place], request.directions, request.curves),
        range(len(cells)),
        workers,
        stop,
        tick=lambda: progress(len(found) / len(cells)),
    ):
        if isinstance(result, Exception):
            failures[cells[place].process] = _described(result)
        else:
            found[place] = result
    return found, failures


@dataclass(eq=False)
class _Piece:
    """Some trials of a batch."""

    batch: Batch
    trials: Ints
    steps_done: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))

    @property
    def work_done(self) -> float:
        return self.batch.trial_seconds * int(self.steps_done[0]) / self.batch.horizon


def simulate(batches: list[Batch], store: Trials, workers: int, stop: Stop, progress: Progress) -> Failures:
    """Add the batches' trials to the store, batch by batch, so that cells finish early and whole."""
    from maml_cli.simulation.simulator import Simulator  # imports the compiler

    total = sum(batch.trial_seconds * len(batch.trials) for batch in batches)
    own, running, done = threading.local(), set[_Piece](), 0.0
    sizes: dict[Batch, int] = {}
    failures: Failures = {}

    def pieces() -> Iterator[_Piece]:
        for batch in batches:
            start, sharing = 0, workers if batch is batches[-1] else 1
            while start < len(batch.trials) and batch.cells[0].process not in failures:
                size = max(1, min(sizes.get(batch, 1), (len(batch.trials) - start) // sharing))
                yield _Piece(batch, batch.trials[start : start + size])
                start += size

    def work(piece: _Piece) -> tuple[Ints, dict[str, Floats]]:
        running.add(piece)
        if getattr(own, "batch", None) is not piece.batch:
            own.batch = own.simulator = None  # frees the old memory first
            own.batch, own.simulator = piece.batch, Simulator(piece.batch)
        began = time.perf_counter()
        result = own.simulator.run(piece.trials, stop.flag, piece.steps_done)
        sizes[piece.batch] = int(_PIECE_SECONDS * len(piece.trials) / (time.perf_counter() - began))
        return result

    def tick() -> None:
        store.save_if_due()
        progress((done + sum(piece.work_done for piece in running.copy())) / total)

    try:
        for piece, result in run_tasks(work, pieces(), workers, stop, tick):
            running.discard(piece)
            done += piece.work_done
            if isinstance(result, Exception):
                failures.update(dict.fromkeys((cell.process for cell in piece.batch.cells), _described(result)))
            else:
                for process, values in result[1].items():
                    store.add(process, result[0], values)
    finally:
        store.save()
    return failures
