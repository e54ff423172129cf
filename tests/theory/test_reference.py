"""Against values from an independent implementation."""

import pandas as pd
import pytest

from tests.support import DATA, row, run

REFERENCE = pd.read_csv(DATA / "reference.csv", index_col="overrides")


@pytest.mark.parametrize("overrides", REFERENCE.index)
def test_theory_columns(overrides):
    found = row(overrides, trials=0)
    for name, expected in REFERENCE.loc[overrides].items():
        if pd.isna(expected):
            assert pd.isna(found[name]), name
            assert found["note"]
        else:
            assert found[name] == pytest.approx(expected, rel=1e-9, abs=0), name


@pytest.mark.filterwarnings("error")
def test_no_number_is_empty_at_the_defaults():
    spectra = "spectrum=logdecay,polynomial,exponential,spiked,isotropic"
    results = run(f"{spectra} beta_tr=linspace(-1,1,21) trials=0")
    assert len(results) == 105
    assert results[REFERENCE.columns].notna().all(axis=None)
    assert (results["note"] == "").all()
