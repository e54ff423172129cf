from pathlib import Path

import pytest

from maml_cli.model.settings import SETTINGS
from tests.support import cell, row


def test_process_ids_are_stable():
    assert cell("beta_tr=-0.5").process == "p19bf71c1bc0d11601bf"


@pytest.mark.parametrize("change", ["trials=7", "bounds=paper", "epsilon=0.1", "T=5e2", "sigma=1.0", "d=10**3"])
def test_what_is_not_simulated_keeps_the_process(change):
    assert cell(change).process == cell().process


def test_every_simulated_setting_changes_the_process():
    changes = "spectrum=isotropic spectrum.p=2 spectrum.scale=2 task_cov.scale=1 target.q=2 target.norm=2 d=9 T=9 n1=9"
    changes += " n2=9 m=9 alpha=0.025000000000000005 beta_tr=0 beta_te=0 sigma=0 seed=1 learner=imaml inner_steps=2"
    changes += " meta_batch=2 task_pool=9 data=uniform iterate=last"
    assert len({cell(change).process for change in ["", *changes.split()]}) == len(changes.split()) + 1


def test_a_file_is_known_by_its_numbers():
    def process(name, text):
        Path(name).write_text(text)
        return row(f"spectrum=file spectrum.path={name} trials=0")["process"]

    assert process("a.txt", "1\n0.5\n") == process("b.txt", "λ\n1.0\n0.50\n") != process("a.txt", "1\n0.4\n")


@pytest.mark.parametrize("horizon", [1, 2, 29, 30, 31, 500, 10**12])
def test_curves_rise_to_the_horizon(horizon):
    steps = cell(f"T={horizon} trials=0").steps.tolist()
    assert steps == sorted(set(steps))
    assert (steps[0], steps[-1], len(steps)) == (1, horizon, min(horizon, 30))


def test_every_setting_is_a_column():
    assert set(cell().settings()) <= set(SETTINGS) & set(row(trials=0).index)
