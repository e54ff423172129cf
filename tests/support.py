"""Shared by the tests: cells from overrides, and the real command in a subprocess."""

import hashlib
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd

import maml_cli
from maml_cli.config.composition import Command, make_request
from maml_cli.grid.expansion import expand
from maml_cli.inputs.sources import Inputs

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
BIN = Path(sys.executable).parent
SMALL = "d=12 T=30 trials=6"
TABLES = ("results.csv", "curves.csv", "trials.csv")


@cache
def cells(overrides=""):
    request = make_request(Command(overrides.split(), [], multirun=True))
    return [point.cell for point in expand(request.jobs, Inputs({}))]


def cell(overrides=""):
    (only,) = cells(overrides)
    return only


def run(overrides="", **settings):
    return maml_cli.run(*overrides.split(), **settings)


def row(overrides="", **settings):
    results = run(overrides, **settings)
    assert len(results) == 1
    return results.iloc[0]


def _words(arguments, folder, plot):
    words = arguments.split() if isinstance(arguments, str) else list(arguments)
    return [BIN / "maml-run", *words, *[f"hydra.run.dir={folder}"] * bool(folder), *["plot=false"] * (not plot)]


def command(arguments, folder=None, *, code=0, plot=False, env=None, **options):
    """Run maml-run to its end, and check its exit code."""
    done = subprocess.run(
        _words(arguments, folder, plot),
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | (env or {}),
        **options,
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def report(*arguments, code=0):
    """Run maml-report, and check its exit code."""
    done = subprocess.run([BIN / "maml-report", *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def start(arguments, folder=None, **options):
    """Start maml-run in a process group of its own, as a shell would."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(_words(arguments, folder, False), start_new_session=True, **pipes, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def patched(folder, source):
    """Return environment variables under which every Python process first runs `source`."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}


def table(folder, name="results"):
    return pd.read_csv(Path(folder, f"{name}.csv"))


def tables_text(folder):
    return [Path(folder, name).read_text() for name in TABLES]


def fingerprint(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}
