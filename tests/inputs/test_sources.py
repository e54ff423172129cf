"""The user's files, as people really save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from maml_cli import InputError
from maml_cli.inputs.sources import load
from tests.support import command, row, run, table

VALUES = [2.0, 0.5, 0.125]
THEORY = ["exact_risk", "bayes_error", "bias_bound", "alpha_stable"]


def read(text, group="spectrum"):
    Path("values.csv").write_bytes(text.encode())
    return load(group, "values.csv").values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2.000000000000000000e+00\n5.0e-01\n1.25e-01\n",
        "# saved by numpy\n2 0.5 0.125",
        "2,0.5,0.125,,\n",
        "\ufeffeigenvalue\r\n2\r\n\r\n0.5\r\n0.125\r\n\r\n",
        "2\r0.5\r0.125",
        ",0\n0,2.0\n1,0.5\n2,0.125\n",
        "index,0\n0,2.0\n1,0.5\n2,0.125\n",
        ",0\n7,2.0\n3,0.5\n9,0.125\n",
        "0,1,2\n2.0,0.5,0.125\n",
        ",0,1,2\n0,2.0,0.5,0.125\n",
        '"","x"\n"1",2\n"2",0.5\n"3",0.125\n',
        '"x"\n"1" 2\n"2" 0.5\n"3" 0.125\n',
        '"";"x"\n"1";2\n"2";0,5\n"3";0,125\n',
        "λ\n2\n0,5\n0,125\n",
        "Spectrum of run 3, May\n\nk\tλ\n1\t2\n2\t0.5\n3\t0.125\n",
        "PC1,2\nPC2,0.5\nPC3,0.125\n,\n",
        "eigenvalues,2,0.5,0.125",
        "a,b,c\n2,0.5,0.125",
        'Title\n""\nx\n2\n0.5\n0.125',
        "1.0e+00 2.0e+00\n2.0e+00 5.0e-01\n3.0e+00 1.25e-01\n",
        "  1   2.0\n  2   0.5\n  3   0.125\n",
    ],
)
def test_text_forms(text):
    assert read(text) == VALUES


@pytest.mark.parametrize("options", [{}, {"index": False}, {"header": False}, {"index": False, "header": False}])
@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_matrix_as_pandas_saves_it(options, size):
    matrix = np.eye(size) + 0.25
    assert read(pd.DataFrame(matrix).to_csv(**options)) == matrix.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("x\n1\nnan\n", "row 3 is nan"),
        ("1\n\n-0.2\n", "row 3 is -0.2"),
        ("1,2,-3", "row 1, value 3"),
        ("1,,3", "value 2 is empty"),
        (",2,3", "value 1 is empty"),
        ("k,value\n1,\n2,\n3,", "row 2 is empty"),
        ("about 1.5,1.0", "value 1 is 'about 1.5'"),
        ("NA\n1\n2", "row 1 is 'NA'"),
        ("1\n#N/A\n2", "row 2 is '#N/A'"),
        ("0.5x\n0.2\n", "row 1 is '0.5x'"),
        ('x\n1.0\n""\n2.0\n', "row 3 is empty"),
        ("1\n2\nTotal\n", "row 3 is 'Total'"),
        (",x\n0,1.0\n1,\n2,0.5\n", "row 3 is empty"),
        ("0\n2.0\n0.5\n", "header that pandas writes"),
        ("1,5\n2,25\n3,1\n", "decimal comma"),
        ("a\t1,250\nb\t2,500\n", "thousands"),
        ("1.5,2\n3.5,4\n5.5,6\n", "3 × 2"),
        ("1.0,0.5\n0.4,1.0\n", "symmetric"),
        ("1.0,0.5,0.1\n0.5,1.0\n0.1,0.1,1.0\n", "row 2 has 2"),
        ("1\0\n", "UTF-8"),
    ],
)
def test_bad_or_ambiguous_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled():
    np.save("objects.npy", np.array([Trap()], dtype=object))
    with pytest.raises(InputError, match="plain array"):
        load("spectrum", "objects.npy")
    assert not Path("unpickled").exists()


def test_ascending_eigenvalues_reorder_the_other_files():
    k = np.arange(1.0, 9)
    np.save("λ.npy", np.r_[-3e-17, 1e-17, k[::-1] ** -2])
    np.savetxt("nu.txt", np.r_[1, 1, 0.25 / k[::-1]])
    pd.Series(np.r_[5, 5, 1 / k[::-1]]).to_csv("w.csv")
    files = "spectrum=file spectrum.path=λ.npy task_cov=file task_cov.path=nu.txt target=file target.path=w.csv"
    assert "1 tiny negative" in command(f"{files} trials=0", "run").stdout
    expected = row("spectrum=polynomial task_cov=polynomial target=formula target.expr=1/k d=8 trials=0")
    assert table("run").iloc[0][THEORY].tolist() == pytest.approx(expected[THEORY].tolist(), rel=1e-12)
    assert table("run")["d"][0] == 10


def test_a_covariance_matrix_rotates_the_other_files():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.standard_normal((5, 5)))[0]
    lam, nu, w = rng.uniform(0.1, 1, (3, 5))
    expected = row(trials=0, spectrum=lam, task_cov=nu, target=w)[THEORY].tolist()
    rotated = run(trials=0, spectrum=basis * lam @ basis.T, task_cov=basis * nu @ basis.T, target=basis @ w)
    assert rotated.iloc[0][THEORY].tolist() == pytest.approx(expected, rel=1e-11)
    assert "rotated into the eigenbasis" in rotated.messages[-1]
    diagonal, whole = (row(trials=0, spectrum=basis * lam @ basis.T, task_cov=one) for one in (nu, np.diag(nu)))
    assert diagonal["exact_risk"] == pytest.approx(whole["exact_risk"], rel=1e-12)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"spectrum": [1, 0.5], "target": [1, 2, 3]}, "row 3 has no partner"),
        ({"target": [1, 2, 3]}, "Set d=3"),
        ({"spectrum": [1, 0.5], "d": 7}, "Set d=2"),
        ({"spectrum": [[1, 2], [2, 1]]}, "eigenvalue -1"),
        ({"spectrum": [0, 0]}, "largest eigenvalue is 0"),
        ({"spectrum": [1j, 2]}, "real numbers"),
        ({"target": np.eye(2), "d": 2}, "one row or one column"),
    ],
)
def test_vectors_that_dont_fit_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        run(**settings)
