import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from maml_cli import InputError, predict
from tests.support import row


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"spectrum": {"name": "polynomial", "q": 3}, "alpha": "best", "epsilon": 0.01, "T": 10**6},
        {"spectrum": np.array([1, 0.5, 0.1]), "learner": "imaml", "beta_te": "${beta_tr}", "momentum": 0.5},
    ],
)
def test_predict_gives_the_row_of_a_run(settings):
    predicted, expected = predict(**settings), row(trials=0, **settings)
    assert {"exact_risk", "exact_risk_se", "upper_bound", "alpha", "note"} <= predicted.keys()
    for name, value in predicted.items():
        if name in expected and not (pd.isna(value) and pd.isna(expected[name])):
            assert value == (
                pytest.approx(expected[name], rel=1e-13) if isinstance(value, float) else expected[name]
            ), name


def test_predict_takes_one_cell():
    with pytest.raises(InputError, match="one cell"):
        predict(beta_tr=[0, 0.1])


def test_predict_imports_neither_hydra_nor_pandas():
    script = "import sys, maml_cli; maml_cli.predict(); assert not {'hydra', 'omegaconf', 'pandas'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
