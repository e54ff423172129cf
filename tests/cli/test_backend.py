"""A backend that a notebook left in the environment stops no picture, and is left as it was."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import BIN, command

ABSENT = "module://matplotlib_inline.backend_inline"
CALLER = """
import os, maml_cli
maml_cli.run(d=5, trials=0).plot_risk().savefig("own.png")
import matplotlib
print(os.environ["MPLBACKEND"], matplotlib.rcParams._get("backend"))
"""


def test_both_commands_draw():
    command("d=5 trials=0", "run", plot=True, env={"MPLBACKEND": ABSENT})
    subprocess.run([BIN / "maml-report", "run", "-o", "report"], env=os.environ | {"MPLBACKEND": ABSENT}, check=True)
    assert Path("run/risk.png").exists()
    assert Path("report/risk.png").exists()


@pytest.mark.parametrize("backend", [ABSENT, "svg"])
def test_python_draws_and_keeps_the_callers_backend(backend):
    said = subprocess.check_output([sys.executable, "-c", CALLER], env=os.environ | {"MPLBACKEND": backend}, text=True)
    assert Path("own.png").exists()
    assert said.split()[0] == backend
    assert (said.split()[1] == "svg") == (backend == "svg")
