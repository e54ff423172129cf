import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import maml_cli
from tests.support import SMALL, command, run, table, tables_text

HOST = """
import hydra, maml_cli
from hydra.core.hydra_config import HydraConfig

@hydra.main(config_path=".", config_name="host", version_base="1.2")
def main(config):
    for _ in range(2):
        assert maml_cli.run(T=config.steps, trials=0)["T"][0] == 7
    assert hydra.compose("host").steps == 7
    assert HydraConfig.get().job.name == "host"
    assert hydra.version.getbase().minor == 2

main()
"""


def test_python_gives_the_commands_tables_and_writes_nothing():
    results = maml_cli.run("spectrum=spiked", d=20, T=9, trials=3, beta_tr=np.array([-0.5, 0.5]))
    assert isinstance(results, pd.DataFrame)
    assert results.folder is None
    assert not list(Path().iterdir())
    command("spectrum=spiked d=20 T=9 trials=3 beta_tr=[-0.5,0.5]", "run")
    for name, frame in (("results", results), ("curves", results.curves), ("trials", results.trial_risks)):
        floats = frame.select_dtypes(float)
        assert list(frame) == list(table("run", name))
        text = pd.read_csv(f"run/{name}.csv", dtype=object)[floats.columns]
        np.testing.assert_array_equal(floats, text.map(float))
    assert len(pd.concat([results, results[results["beta_tr"] > 0]])) == 3


def test_a_run_from_arrays_can_be_replayed_and_resumed():
    first = run(SMALL, spectrum=np.linspace(0.01, 0.3, 12), target={"q": 0}, output="first", plot=False)
    assert first.folder == Path("first")
    assert "Reused 6 of 6" in command("-cd first -cn replay resume=first", "second").stdout
    assert tables_text("first") == tables_text("second")


def test_inside_another_hydra_program():
    Path("host.yaml").write_text("steps: 7\n")
    Path("host.py").write_text(HOST)
    done = subprocess.run([sys.executable, "host.py"], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
