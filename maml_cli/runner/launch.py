"""Hands a plan's jobs to a Hydra launcher, and watches the run folder until they end.

The launcher only carries validated cells. Jobs report through the folder, by adding parts and
touching a heartbeat, so the driver hears the same under every launcher and outlives its failures.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from maml_cli.runner import machine
from maml_cli.runner.compute import Progress
from maml_cli.runner.job import Assignment, Signals
from maml_cli.runner.plan import Plan
from maml_cli.runner.threads import Stop
from maml_cli.simulation.batches import fullest
from maml_cli.store.folder import log_path
from maml_cli.store.trials import Trials

_POLL_SECONDS, _LOAD_SECONDS, _QUEUE_SECONDS = 0.1, 1.0, 10.0
_STOP_SECONDS = 1.5  # that jobs get to save their trials
_EXIT_SECONDS = 1.0  # that the launcher gets to end by itself


def launch(plan: Plan, folder: Path, store: Trials, stop: Stop, progress: Progress) -> dict[int, str]:
    """Fill the store from the jobs' parts, and return the cause of each job that left trials undone."""
    node, signals = plan.request.launcher or {}, Signals(folder.absolute())
    on_slurm = node["_target_"].endswith("SlurmLauncher")
    assignments = _assignments(plan, signals.folder, node, on_slurm)
    signals.home.mkdir()
    with (signals.home / "launcher.log").open("wb") as log, tempfile.TemporaryFile(dir=signals.home) as jobs:
        pickle.dump((node, assignments), jobs)
        jobs.seek(0)
        command = [sys.executable, "-P", "-c", "from maml_cli.runner.job import launch_all; launch_all()"]
        launcher = subprocess.Popen(command, stdin=jobs, stdout=log, stderr=log)

    numbers, before = [assignment.job for assignment in assignments], store.count()
    missing, next_load, next_queue = sum(plan.wanted.values()) - before, 0.0, time.monotonic() + _QUEUE_SECONDS
    try:
        while not stop and not all(map(signals.has_ended, numbers)):
            time.sleep(_POLL_SECONDS)
            if (now := time.monotonic()) >= next_load:
                next_load = now + _LOAD_SECONDS
                store.load(folder, plan.wanted)
                progress((store.count() - before) / missing)
            # submitit gives up at the first job that dies, or waits for it for ever, so ask the jobs.
            if on_slurm and (ids := _slurm_ids(signals)):
                if now >= next_queue:
                    next_queue = now + _QUEUE_SECONDS
                    if not _queued(ids):
                        break
            elif launcher.poll() is not None and not any(map(signals.is_alive, numbers)):
                break
    finally:
        _wind_down(launcher, signals, numbers, cancel=on_slurm)
        store.load(folder, plan.wanted)

    undone = {point.job for point in plan.points if not (stop or store.has(point.cell.process, point.cell.trials))}
    last_words = (signals.home / "launcher.log").read_text(errors="replace").strip()[-2000:]
    silent = f"{last_words}\nThe job was killed or never started; see {signals.home}.\n"
    return {job: _cause(folder, job) or silent for job in sorted(undone)}


def _cause(folder: Path, job: int) -> str:
    log = log_path(folder, job)
    return log.read_text(errors="replace") if log.exists() else ""


def _assignments(plan: Plan, folder: Path, node: dict, on_slurm: bool) -> list[Assignment]:
    """Give each process that lacks trials to the first job that wants them all."""
    points = sorted(plan.points, key=lambda point: point.job)
    cells, owners = defaultdict(list), fullest(point.cell for point in points)
    for point in points:
        cell = point.cell
        if owners.get(cell.process) is cell and not plan.reused.has(cell.process, cell.trials):
            cells[point.job].append(cell)
    workers = plan.request.workers
    if not on_slurm:  # the jobs share this machine
        at_once = node.get("n_jobs", len(cells))
        at_once = min(len(cells), at_once if at_once > 0 else max(1, machine.cores() + 1 + at_once))
        workers = workers or node.get("cpus_per_task") or max(1, plan.workers // at_once)
    return [
        Assignment(job, folder, own, {cell.process: plan.reused.numbers(cell.process) for cell in own}, workers)
        for job, own in cells.items()
    ]


def _slurm_ids(signals: Signals) -> set[str]:
    """Return the ids of the submitted arrays, which name submitit's folders."""
    names = (path.name.partition("_")[0] for path in signals.home.glob(".submitit/*"))
    return {name for name in names if name.isdecimal()}


def _queued(ids: set[str]) -> bool:
    """Say whether Slurm still holds any of the jobs. If it doesn't answer, suppose that it does."""
    answer = subprocess.run(["squeue", "-h", "-o", "%F", "-u", str(os.getuid())], capture_output=True, text=True)
    return answer.returncode != 0 or not ids.isdisjoint(answer.stdout.split())


def _wind_down(launcher: subprocess.Popen, signals: Signals, jobs: list[int], cancel: bool) -> None:
    unfinished = not all(map(signals.has_ended, jobs))
    if unfinished:
        signals.stop.touch()
    deadline = time.monotonic() + _STOP_SECONDS
    while time.monotonic() < deadline and any(map(signals.is_alive, jobs)):
        time.sleep(_POLL_SECONDS / 2)
    for insist in (launcher.terminate, launcher.kill, launcher.wait):
        try:
            launcher.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            insist()
    if cancel and unfinished and shutil.which("scancel") and (ids := _slurm_ids(signals)):
        subprocess.run(["scancel", *ids], capture_output=True)
