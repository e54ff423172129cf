import csv
import json
import shutil
from pathlib import Path

import pytest

from maml_cli.store.trials import Trials
from tests.support import SMALL, report, run, table, tables_text


def test_merging_counts_no_trial_twice():
    run(SMALL, beta_tr=[0, 0.1], trials=4, output="a", plot=False)
    run(SMALL, beta_tr=[0.1, 0.2], output="b", plot=False)
    report("a", "b", "a", "-o", "merged", "--format", "png,pdf,svg", "--table", "markdown,latex")
    run(SMALL, beta_tr=[0, 0.1, 0.2], trials="where(beta_tr>0,6,4)", output="whole", plot=False)
    assert table("merged").equals(table("whole").drop(columns="trials_expr"))
    assert table("merged", "trials").equals(table("whole", "trials"))
    assert json.loads(Path("merged/run.json").read_text())["axes"] == ["beta_tr"]
    assert Path("merged/risk.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("merged/risk.svg").read_text()
    assert Path("merged/table.md").read_text().count("±") == Path("merged/table.tex").read_text().count(r"\pm") == 3


def test_a_killed_run_is_reported_with_the_trials_that_it_has():
    run(SMALL, trials=4, output="few", plot=False)
    run(SMALL, output="killed", plot=False)
    for path in (*Path("killed").glob("*.csv"), *Path("killed/parts").iterdir()):
        path.unlink()
    shutil.copytree("few/parts", "killed/parts", dirs_exist_ok=True)
    report("killed", "-o", "merged")
    assert table("merged")["empirical_risk"][0] == table("few")["empirical_risk"][0]
    assert "Unfinished: 4 of 6 trials" in table("merged")["note"][0]


def test_a_report_of_a_report_loses_nothing():
    """Threads that are interrupted leave gaps in the trials' numbers."""
    whole = run(SMALL, output="whole", plot=False)
    shutil.copytree("whole", "gaps", ignore=shutil.ignore_patterns("*.csv", "[0-9a-f]" * 32 + ".npz"))
    store, (numbers, values) = Trials(Path("gaps")), whole._tables.store.get(whole["process"][0])
    store.add(whole["process"][0], numbers[1::2], values[1::2])
    store.save()
    report("gaps", "-o", "once")
    report("once", "-o", "twice")
    assert tables_text("twice") == tables_text("once")
    assert table("twice", "trials")["trial"].tolist() == [1, 3, 5]
    assert json.loads(Path("twice/run.json").read_text())["finished"] is False
    report("twice", "whole", "-o", "mended")
    assert tables_text("mended") == tables_text("whole")


def test_different_numbers_under_one_path_stay_apart():
    for name, spectrum in (("a", [1, 0.5]), ("b", [1, 0.1])):
        run(spectrum=spectrum, beta_tr=[0, 0.1, 0.2], trials=0, output=name, plot=False)
    report("a", "b", "-o", "merged")
    assert json.loads(Path("merged/run.json").read_text())["axes"] == ["spectrum.path", "beta_tr"]


def test_a_column_may_be_a_nested_formula():
    run(beta_tr=[0, 0.1], trials=0, output="run", plot=False)
    report("run", "-o", "merged", "--columns", "c,min(c,log(T))")
    assert "| c | min(c,log(T)) |" in Path("merged/table.md").read_text()


def test_the_users_text_stays_text():
    names = ["=1+1 $x_{$ 100%&.txt", '@"a",b|c.txt']
    for i, name in enumerate(names):
        Path(name).write_text(f"1\n0.{i + 1}\n")
    run(spectrum={"name": "file", "path": names}, beta_tr="-0.5/lambda_1", trials=0, output="run")
    with Path("run/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [Path(row["spectrum.path"]) for row in rows] == list(map(Path, names))
    assert not any(row[key][0] in "=+-@" for row in rows for key in ("spectrum.path", "beta_tr_expr"))
    report("run", "-o", "merged", "--table", "latex,markdown", "--title", r"$\bad{ 5$")
    assert r"\$x\_\{\$ 100\%\&.txt" in Path("merged/table.tex").read_text()
    assert r"b\|c.txt" in Path("merged/table.md").read_text()


@pytest.mark.parametrize(
    "arguments", ["absent", ".", "run --x nothing", "run --x spectrum.q", "run --format gif", "run -o run", ""]
)
def test_bad_input(arguments):
    run(trials=0, output="run", plot=False)
    assert len(report(*arguments.split(), code=2).stderr.splitlines()) == 1


def test_a_later_format_is_refused():
    run(trials=0, output="run", plot=False)
    Path("run/run.json").write_text('{"format_version": 99}')
    assert "Upgrade" in report("run", code=2).stderr
