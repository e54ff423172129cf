import re
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import maml_cli
from maml_cli.errors import InputError
from maml_cli.figures.choice import FigureChoice
from maml_cli.figures.figure import build
from maml_cli.figures.layout import choose
from maml_cli.report.tables import Tables
from maml_cli.report.view import View
from tests.support import SMALL, run


def small(overrides="", **settings):
    return run(f"{SMALL} {overrides}", **settings)


def legend(figure):
    return [text.get_text() for own in figure.legends for text in own.get_texts()]


def curves(axes, style="-"):
    return [line.get_ydata() for line in axes.lines if line.get_linestyle() == style and len(line.get_xdata()) > 2]


@pytest.mark.parametrize(
    ("overrides", "x", "lines", "panels", "quantities"),
    [
        ("", "step", [], [], ["risk"]),
        ("T=[9,20,40] d=T**2 alpha=0.1*alpha_max", "T", [], [], ["risk"]),
        ("beta_tr=[0,0.1,0.2] beta_te=${beta_tr} n1=[3,4]", "beta_tr", ["n1"], [], ["risk", "test_loss"]),
        ("n1=[3,4,5] n2=[1,2] spectrum=logdecay,polynomial", "n1", ["spectrum"], ["n2"], ["risk"]),
        ("alpha=geomspace(0.1,1,4)*alpha_max bounds=[tight,paper]", "alpha", ["bounds"], [], ["risk"]),
        ("sigma=[1,2,3] learner=[maml,fomaml]", "sigma", ["learner"], [], ["risk"]),
        ("sigma=[1,2,3] m=[5,9]", "sigma", ["m"], [], ["risk", "test_loss"]),
    ],
)
def test_layout(overrides, x, lines, panels, quantities):
    layout = choose(View.of(small(f"{overrides} trials=0")._tables), FigureChoice())
    assert (layout.x.text, layout.lines, layout.panels, layout.quantities) == (x, lines, panels, quantities)


def test_a_curve_shows_the_tables_numbers_and_names_its_settings():
    results = small()
    figure = results.plot_risk()
    drawn = [line.get_ydata() for line in figure.axes[0].lines]
    for name in ("exact_risk", "upper_bound", "lower_bound", "bias_bound", "variance_bound"):
        assert any(np.array_equal(y, results.curves[name], equal_nan=True) for y in drawn), name
    assert figure.caption.startswith(r"$\alpha$ = 0.025")
    assert "tight constants" in figure.caption


def test_part_of_a_grid_still_names_its_axes():
    whole = small("n1=[3,4] beta_tr=[0,0.1,0.2] trials=0")._tables
    assert "$n_1$ = 3" in legend(build(View.of(Tables(whole.records[:3], whole.store, whole.axes)), FigureChoice()))


def test_an_unstable_cell_is_marked_above_the_scale():
    axes = small("T=300 alpha=[0.01,0.1,5,900]").plot_risk().axes[0]
    assert axes.get_ylim()[1] < 100
    assert {x for line in axes.lines if line.get_marker() == "x" for x in line.get_xdata()} == {5, 900}


@pytest.mark.parametrize(
    "overrides",
    [
        "T=1 trials=1",
        "sigma=0 task_cov=zero target.norm=0",
        "alpha=[900,1000] T=900",
        "bounds=paper beta_tr=2",
        "task_pool=[2,3] trials=0 figure.x=step figure.columns=[train_loss,risk]",
        "task_pool=[null,2,3] epsilon=0.1",
        "beta_tr=linspace(0,0.3,45) n1=range(1,44) trials=0 T=3",
        "beta_tr=[0,0.1,0.2] n1=[1,2,3] n2=[1,2,3] m=range(1,3) sigma=[1,2] trials=0",
    ],
)
def test_odd_runs_are_drawn(overrides):
    small(f"{overrides} figure.table=latex", output="run")
    assert Path("run/risk.png").read_bytes().startswith(b"\x89PNG")
    assert r"\bottomrule" in Path("run/table.tex").read_text()
