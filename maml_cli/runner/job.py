"""The far side of a launcher: the process that calls it, and the jobs that it starts."""

import pickle
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from threadpoolctl import threadpool_limits

from maml_cli.arrays import Ints
from maml_cli.config.configs import HYDRA_VERSION
from maml_cli.model.cell import Cell
from maml_cli.runner import compute, machine
from maml_cli.runner.threads import Stop
from maml_cli.simulation.batches import batches
from maml_cli.store.folder import write_log
from maml_cli.store.trials import Trials

_HEARTBEAT_SECONDS = 0.5
_SILENT_SECONDS = 10 * _HEARTBEAT_SECONDS  # after which a job counts as dead


@dataclass(frozen=True)
class Signals:
    """The files through which the driver and its jobs talk."""

    folder: Path

    @property
    def home(self) -> Path:
        return self.folder / "launcher"

    @property
    def stop(self) -> Path:
        return self.home / "stop"

    def mark(self, job: int, state: str) -> Path:
        return self.home / f"job-{job}.{state}"

    def has_ended(self, job: int) -> bool:
        return self.mark(job, "ended").exists()

    def is_alive(self, job: int) -> bool:
        beat = self.mark(job, "alive")
        return not self.has_ended(job) and beat.exists() and time.time() - beat.stat().st_mtime < _SILENT_SECONDS


@dataclass(frozen=True)
class Assignment:
    """One job's cells, and the trials of them that exist already."""

    job: int
    folder: Path
    cells: list[Cell]
    have: dict[str, Ints]
    workers: int | None  # None takes the cores that the job was given

    def run(self) -> None:
        """Simulate into the folder. A failure goes to the job's log, so that it stops no other job."""
        signals, next_beat = Signals(self.folder), 0.0

        def beat(_share: float) -> None:
            nonlocal next_beat
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + _HEARTBEAT_SECONDS
                signals.mark(self.job, "alive").touch()
                if signals.stop.exists():
                    stop.set()

        try:
            with Stop().on_signals() as stop, threadpool_limits(1, user_api="blas"):
                beat(0)
                workers = self.workers or machine.cores()
                signals.mark(self.job, "alive").write_text(f"{workers} thread(s)\n")
                work = batches(self.cells, self.have, workers)
                causes = {} if stop else compute.simulate(work, Trials(self.folder), workers, stop, beat)
            if causes:
                write_log(self.folder, self.job, "".join(dict.fromkeys(causes.values())))
        except Exception:
            write_log(self.folder, self.job, traceback.format_exc())
        signals.mark(self.job, "ended").touch()


def launch_all() -> None:
    """Start the assignments that come on standard input, as the jobs of a small generated sweep."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver stops the jobs, once they have saved
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    launcher, assignments = pickle.load(sys.stdin.buffer)
    quiet = [{"override hydra/job_logging": "none"}, {"override hydra/launcher": None}]
    home = str(Signals(assignments[0].folder).home).replace("${", r"\${")
    settings = {
        "launcher": launcher,
        "sweep": {"dir": home, "subdir": "."},
        "job": {"name": "maml-run"},
        "output_subdir": None,
    }
    ConfigStore.instance().store(name="jobs", node={"defaults": ["_self_", *quiet], "job": 0, "hydra": settings})
    sys.argv = ["maml-run", "--multirun", f"job=range({len(assignments)})"]

    def task(config: Any) -> None:
        assignments[config.job].run()

    hydra.main(None, "jobs", HYDRA_VERSION)(task)()
