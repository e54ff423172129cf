"""Carries a plan out. The command and the Python function both come through here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from maml_cli.report.tables import Tables
from maml_cli.runner import compute
from maml_cli.runner.plan import Plan
from maml_cli.runner.threads import Stop
from maml_cli.store import folder as run_folder
from maml_cli.store.records import Record, save_records
from maml_cli.store.replay import write_replay
from maml_cli.store.trials import Trials

# Fills the store with a plan's missing trials in other processes, and returns each failed job's cause.
Launch = Callable[[Plan, Path, Trials, Stop, compute.Progress], dict[int, str]]
Reporter = Callable[[str, float], None]  # takes a phase's name and the share of it that is done


@dataclass
class Outcome:
    tables: Tables  # of the finished cells
    folder: Path | None
    finished: bool = False
    saved: bool = False
    signal: int | None = None  # that cut the run short
    failures: dict[int, str] = field(default_factory=dict)  # tracebacks by job
    problems: list[str] = field(default_factory=list)  # a line for each failed job or unwritten file


def execute(plan: Plan, reporter: Reporter, launch: Launch | None = None) -> Outcome:
    """Compute, and save whatever is finished, however the computing ends."""
    request, records = plan.request, list[Record]()
    with Stop().on_signals() as stop:
        folder = run_folder.claim(request.folder) if request.writes else None
        store = Trials(folder)
        outcome = Outcome(Tables([], store), folder)
        try:
            if folder:
                command = ["maml-run", *request.arguments]
                manifest = run_folder.Manifest(folder, command, plan.axes, len(plan.points), request.figure)
                write_replay(folder, request, plan.inputs.loaded)
            store.merge(plan.reused)
            store.save()
            _compute(plan, outcome, records, store, stop, reporter, launch)
        except OSError as error:
            outcome.problems.append(f"Stopped, since {folder} can't be written to: {error.strerror or error}.")

        finished = [record for record in records if store.has(record.process, record.trials)]
        outcome.tables = Tables(finished, store, plan.axes)
        outcome.finished = len(finished) == len(plan.points)
        outcome.signal = None if outcome.finished else stop.signal
        if folder:
            try:
                outcome.tables.write(folder, request.directions)
                for job, text in outcome.failures.items():
                    run_folder.write_log(folder, job, text)
                if not outcome.problems:
                    manifest.finish(outcome.finished)
                    outcome.saved = True
            except OSError as error:
                outcome.problems.append(f"The tables could not be written to {folder}: {error.strerror or error}.")
    if folder and request.plot and outcome.tables.records and not (outcome.signal or outcome.problems):
        _draw(outcome, plan, folder / "risk.png")
    for job, text in sorted(outcome.failures.items()):
        name = f"Job {job} ({request.jobs[job].label})" if request.jobs[job].label else f"Job {job}"
        log = f" See {run_folder.log_path(folder, job)}" if folder else ""
        outcome.problems.append(f"{name} failed: {text.strip().splitlines()[-1].rstrip('.')}.{log}")
    return outcome


def _compute(
    plan: Plan,
    outcome: Outcome,
    records: list[Record],
    store: Trials,
    stop: Stop,
    reporter: Reporter,
    launch: Launch | None,
) -> None:
    def blame(failures: compute.Failures) -> None:
        for point in plan.points:
            if point.cell.process in failures:
                outcome.failures.setdefault(point.job, failures[point.cell.process])

    def simulated(share: float) -> None:
        reporter("Trials", share)

    predictions, failures = compute.predict(
        plan.cells, plan.request.directions, plan.theory_workers, stop, lambda share: reporter("Theory", share)
    )
    blame(failures)
    records += [Record.of(plan.points[i].cell, plan.points[i].formulas, predictions[i]) for i in sorted(predictions)]
    if outcome.folder:
        save_records(outcome.folder, records)
    if not plan.batches or stop:
        return
    if launch and outcome.folder:
        outcome.failures.update(launch(plan, outcome.folder, store, stop, simulated))
    else:
        blame(compute.simulate(plan.batches, store, plan.workers, stop, simulated))


def _draw(outcome: Outcome, plan: Plan, path: Path) -> None:
    from maml_cli.figures.figure import draw  # imports matplotlib

    try:
        draw(outcome.tables, plan.request.figure, [path])
    except Exception as error:
        outcome.problems.append(f"The tables are saved, but {path.name} could not be drawn: {error}")
