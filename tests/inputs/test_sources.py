"""The user's files, as people really save them."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from maml_cli import InputError
from maml_cli.inputs.sources import load
from tests.support import command, row, run, table

VALUES = [2.0, 0.5, 0.125]
THEORY = ["exact_risk", "bayes_error", "bias_bound", "alpha_stable"]


def source(text, group="spectrum", column=None):
    Path("values.csv").write_bytes(text.encode())
    return load(group, "values.csv", column=column)


def read(*arguments):
    return source(*arguments).values.tolist()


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
        "(2.0e+00+0.0e+00j)\n (5.0e-01+0.0e+00j)\n (1.25e-01+0.0e+00j)\n",
        "component,variance\n3,2\n1,0.5\n2,0.125\n",
        "k,variance\n1.0,2\n2.0,0.5\n3.0,0.125\n",
        "Run of 2027,,\n,,\n,name,value\n,a,2\n,b,0.5\n,c,0.125\n",
        "Eigenvalues\nname,value\n2027-01-01,2\n2027-01-02,0.5\n2027-01-03,0.125\n",
        "Run 3\n2\n0.5\n0.125",
        "Title\nλ\n2\n0,5\n0,125\n",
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
        ("k,value\n1,\n2,\n3,", "row 2, value 2 is empty"),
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
        (",x\nfirst,\nsecond,2\nthird,1\n", "row 2 is empty"),
        ("first,\nsecond,2\nthird,1\n", "row 1 is empty"),
        ("name,x\nfirst,unknown\nsecond,2\nthird,1\n", "row 2 is 'unknown'"),
        (",p,q,r\np,,,\nq,,2.0,0.5\nr,,0.5,2.0\n", "row 2, value 1 is empty"),
        ("variance,count\n3,5\n2,50\n1,500\n", "spectrum.column"),
        ("variance,count\n1,5\n2,50\n3,500\n", "spectrum.column"),
        ("3 5\n2 50\n1 500\n", "3 × 2"),
        ("name,x\nfirst,2\nsecond,1\nSum,3\n", "row 4 is named 'Sum'"),
        ("p,q,total\n2,1,3\n", "'total' may sum up"),
        ("x,y\n0.5,1\n0.25,2\nrest,3\n", "row 2 starts with '0.5'"),
        ("Eigenvalues\n\n0\n2.5\n0.5\n", "header that pandas writes"),
        ("0\n7\n4\n", "header that pandas writes"),
        ("name,0\nfirst,2.5\nsecond,1.5\n", "header that pandas writes"),
        ("2,5", "decimal comma"),
        ("0,2.0,0.5", "row number"),
        ("1 2\n2 5\n", "2 × 2"),
        ("1/8\n0.5\n", "row 1 is '1/8'"),
        ("np.float32(1.5)\n0.5\n", "row 1 is 'np.float32"),
        ("x\nabout 1.5\n0.5\n0.2\n0.1", "row 2 has 2"),
        ("1\n(0.5)\n", "row 2 is '.0.5.'"),
        ("1\n(0.5+1j)\n", "row 2 is"),
        ("1\n1_0\n", "row 2 is '1_0'"),
        ("1.5\n" * 500 + "\n2.5 3.5\n", "row 502 has 2"),
        ("1\0\n", "UTF-8"),
    ],
)
def test_bad_or_ambiguous_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "count,λ,remark\n3,2,ok\n2,0.5,\n1,0.125,see 1.5\n",
        "My title\nλ;count\n2;1\n0,5;2\n0,125;3\n",
        '"count" "λ"\n"1" 7 2\n"2" 8 0.5\n"3" 9 0.125\n',
        ",λ,count\n0,2,1\n1,0.5,2\n2,0.125,3\n",
    ],
)
def test_a_column_is_chosen_by_its_name(text):
    assert read(text, "spectrum", "λ") == VALUES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("values,n\n2.5,1\n", "Did you mean values"),
        ("2.5\n1\n", "header row"),
        ("value,value\n2.5,1\n", "2 columns are named"),
        ("n,value\n1,2.5\n2,\n", "row 3 is empty"),
        ("n,value\n1,2.5\nTotal,2.5\n", "row 3 is named"),
    ],
)
def test_a_column_that_cant_be_read(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "spectrum", "value")


def test_the_run_says_what_it_read_and_replays_each_column():
    Path("two.csv").write_text("Title\nslow,fast\n1,1\n0.5,0.25\n0.25,0.0625\n")
    said = command("spectrum=file spectrum.path=two.csv spectrum.column=[slow,fast] trials=0", "run").stdout
    assert "read 3 values from column 'fast', rows 3 to 5" in said
    assert table("run")["trace"].tolist() == [1.75, 1.3125]
    Path("two.csv").unlink()
    command("-cd run -cn replay", "again")
    assert table("again").equals(table("run"))


def test_a_named_column_may_rise_from_zero():
    assert read('"x"\n0\n0.5\n2\n') == [0, 0.5, 2]


def test_real_eigenvalues_in_a_complex_array():
    np.save("complex.npy", np.array(VALUES, dtype=complex))
    assert load("spectrum", "complex.npy").values.tolist() == VALUES


@pytest.mark.parametrize("delimiter", [",", " ", "\n"])
def test_long_vectors_are_read_whole(delimiter):
    values = np.random.default_rng(0).random(120_000).tolist()
    assert read(delimiter.join(map(repr, values))) == values


ROWS = np.array([[3, 1.5, 7, 1.5], [1, -0.25, 7, -0.25], [4, 2.5, 7, 2.5], [1, 0.5, 7, 0.5], [5, 0, 7, 0]])


@pytest.mark.parametrize(
    "text",
    [
        pd.DataFrame(ROWS).to_csv(),
        pd.DataFrame(ROWS).to_csv(index=False),
        pd.DataFrame(ROWS).to_csv(index=False, header=False, float_format="%g"),
        pd.DataFrame(ROWS, columns=list("abcd")).to_csv(index=False, sep=";", decimal=","),
        pd.DataFrame(ROWS, columns=list("abcd")).to_csv(index_label="id"),
        pd.DataFrame(ROWS, columns=list("abcd")).to_csv(index_label=False, sep=" "),
        pd.DataFrame(ROWS, index=list("vwxyz")).to_csv(header=False),
    ],
)
def test_rows_of_samples_with_constant_and_repeated_columns(text):
    assert read(text, "data_path") == ROWS.tolist()


@pytest.mark.parametrize("text", ["0.0,5.5\n1.0,2.5\n2.0,3.5\n", "0.5\n1.5\n", "1.5,2.5,3.5\n", "1.0,2.0\n3.0,4.0\n"])
def test_any_shape_of_samples_keeps_every_number(text):
    assert read(text, "data_path") == np.loadtxt(text.splitlines(), delimiter=",", ndmin=2).tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5.5\n1,2.5\n2,3.5\n", "may number the rows"),
        ("age,x\n2,5.5\n1,2.5\n3,3.5\n", "may number the rows"),
        ("0,1,2\n5,4,3\n9,9,9\n", "header that pandas writes"),
        ("0,1\n0,2\n1,5\n", "decimal comma"),
        ("a,b\n1.5,nan\n2.5,1\n", "row 2, column 2 is nan"),
        ("1.5,1e200\n2.5,1\n", "row 1, column 2"),
    ],
)
def test_doubtful_samples_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "data_path")


@pytest.mark.parametrize(
    ("group", "line", "count", "cause"),
    [
        ("spectrum", "0.5\n", 11 * 10**6, "more rows"),
        ("spectrum", "1,", 11 * 10**6, "more values"),
        ("spectrum", "1," * 8199 + "1\n", 300, "more columns"),
        ("data_path", "1 " * 8200 + "\n", 2, "more columns"),
    ],
    ids=["lines", "row", "square", "samples"],
)
def test_text_past_a_limit_is_refused_before_any_number_is_parsed(group, line, count, cause, monkeypatch):
    monkeypatch.delattr("maml_cli.inputs.text_cells._split")
    with pytest.raises(InputError, match=cause):
        read(line * count, group)


def test_text_takes_a_few_times_the_memory_of_its_array():
    def peak(count):
        np.savetxt("rows.txt", np.random.default_rng(0).random((count, 50)), fmt="%.3f")
        tracemalloc.start()
        load("data_path", "rows.txt")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(6000) - peak(3000) < 3 * 3000 * 50 * 8


@pytest.mark.parametrize(("path", "cause"), [("~nouser/x.csv", "home folder"), ("a\0b", "null"), (".", "directory")])
def test_paths_that_lead_nowhere(path, cause):
    with pytest.raises(InputError, match=cause):
        load("spectrum", path)


def test_messages_say_how_much_of_a_task_covariance_is_used():
    def said(**settings):
        return run(trials=0, **settings).messages

    own = {"task_cov": [1, 2, 3, 4], "d": 4}
    assert said(**own) == ["task_cov.path=<array>: read 4 values; taken in the eigenbasis, largest first."]
    covariance, rows = said(**own, data="file", data_path=ROWS)
    assert covariance.endswith("in feature coordinates, and used whole.")
    assert rows.startswith("data_path=<array>: read 5 × 4 values; samples are drawn from these rows")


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
