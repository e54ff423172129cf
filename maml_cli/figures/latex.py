"""A LaTeX table in booktabs, laid out as the figure is: a row for each x, and a column for each line."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maml_cli.figures import labels, tex
from maml_cli.figures.choice import FigureChoice
from maml_cli.figures.layout import Axis, Layout, grouped, sections
from maml_cli.model.settings import SETTINGS
from maml_cli.report import summary
from maml_cli.report.quantities import DECLARED, FAMILY_OF
from maml_cli.report.values import Series
from maml_cli.report.view import View

_MOST_ACROSS = 4  # lines, beyond which they become the rows if x has fewer values
_DAGGER = r"^\dagger"


class _Side(NamedTuple):
    """The rows or the columns of a table: their heading, their names, and each cell's place among them."""

    heading: str
    names: list[str]
    place_of: np.ndarray


def latex(view: View, choice: FigureChoice) -> str:
    if "step" in choice.names("x"):  # a table holds the ends of the curves
        choice = replace(choice, x=None, lines=None)
    tables = [_tabular(layout, choice) for layout in sections(replace(view, tables=None), choice)]
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(tables)


def _tabular(layout: Layout, choice: FigureChoice) -> str:
    view = layout.view
    quantities = choice.columns or (layout.quantities if layout.y or (choice.best_over and not view.baseline) else None)
    down = _along(view, layout.x)
    across = _along(view, layout.y or Axis("".join(layout.lines[:1]) if len(layout.lines) == 1 else "", layout.lines))
    pivoted = bool(layout.y or layout.lines)
    ways = summary.columns(view, quantities, bounds=not pivoted if choice.bounds is None else choice.bounds)
    if len(across.names) > max(_MOST_ACROSS, len(down.names)):
        down, across = across, down
    panel_of, firsts = grouped(view, layout.panels)
    panels = labels.names([view.given[cell] for cell in firsts], layout.panels)

    count = len(across.names if pivoted else ways)
    blocks = []
    for panel, name in enumerate(panels):
        for way in ways if pivoted else [None]:
            entries: dict[int, list[str]] = {}
            for cell in np.flatnonzero(panel_of == panel).tolist():
                row = entries.setdefault(down.place_of[cell], [""] * count)
                if way is None:
                    row[:] = [_entry(column, cell) for column in ways]
                else:
                    row[across.place_of[cell]] = _entry(way, cell)
            title = ", ".join(filter(None, [_title(way) if way else "", name]))
            lines = [_row(tex.for_latex(down.names[place]), *row) for place, row in sorted(entries.items()) if any(row)]
            blocks += [
                [r"\midrule", *[_spanning(count + 1, rf"\emph{{{tex.for_latex(title)}}}")] * bool(title), *lines]
            ] * bool(lines)

    head = [_row(*map(tex.for_latex, [down.heading, *(across.names if pivoted else map(_heading, ways))]))]
    if pivoted and across.heading:
        head = [
            _row("", _multicolumn(count, "c", tex.for_latex(across.heading))),
            rf"\cmidrule(l){{2-{count + 1}}}",
            *head,
        ]
    body = [line for block in blocks for line in block]
    notes = [f"${{}}{_DAGGER}$ {summary.DOUBT_MEANING}"] * any(_DAGGER in line for line in body)
    foot = [_spanning(count + 1, rf"\footnotesize {note}") for note in [*notes, *map(tex.for_latex, view.remarks)]]
    lines = [
        rf"\begin{{tabular}}{{l{'r' * count}}}",
        r"\toprule",
        *head,
        *body,
        r"\bottomrule",
        *foot,
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _along(view: View, axis: Axis) -> _Side:
    places, names = axis.positions(view)
    heading = f"${labels.symbol(axis.text)}$" if axis.text in SETTINGS and SETTINGS[axis.text].symbol else axis.label
    if not names:
        values, ranks = np.unique(places, return_inverse=True)
        if not axis.keys or len(values) == len(grouped(view, axis.keys)[1]):
            return _Side(heading, [_place(value) for value in values.tolist()], ranks)
        places, names = axis.categories(view)
    return _Side(heading if axis.keys == [axis.text] else "", names, places.astype(int))


def _heading(way: Series) -> str:
    """Name a column in few words: its role and its symbol, if it has both."""
    symbol = DECLARED[way.text].symbol if way.text in DECLARED else ""
    return f"{way.role} ${symbol}$" if symbol and way.role in ("simulated", "exact") else _title(way)


def _title(way: Series) -> str:
    return DECLARED[way.text].label if way.text in FAMILY_OF else labels.axis_label(way.text)


def _entry(way: Series, cell: int) -> str:
    """Return a value with its error and its dagger."""
    mean, dagger = float(way.value[cell]), f"{{}}{_DAGGER}" * (not way.reliable[cell])
    if not (shown := summary.Rounded.of(mean, float(way.error[cell]), summary.most_digits(way))):
        text = _number(int(mean) if way.whole and math.isfinite(mean) else mean, way.digits)
        return text and text[:-1] + dagger + "$"
    power = 0 if shown.places >= 0 and (shown.places <= 5 or shown.power >= -3) else shown.power
    pair = r" \pm ".join(f"{value / 10.0**power:.{power + shown.places}f}" for value in (mean, shown.error))
    return rf"$({pair}){{\times}}10^{{{power}}}{dagger}$" if power else f"${pair}{dagger}$"


def _number(value: float, digits: int) -> str:
    """A result keeps its trailing zeros, so that a column's digits line up."""
    if isinstance(value, int) or not value or not math.isfinite(value):
        return "" if math.isnan(value) else f"${tex.number(value)}$"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 <= int(exponent) < digits:
        return f"${value:.{digits - 1 - int(exponent)}f}$"
    return rf"${mantissa}{{\times}}10^{{{int(exponent)}}}$"


def _place(value: float) -> str:
    return "any" if math.isnan(value) else f"${tex.number(int(value) if value.is_integer() else value)}$"


def _row(*entries: str) -> str:
    return " & ".join(entries).replace("\n", " ") + r" \\"


def _multicolumn(count: int, alignment: str, text: str) -> str:
    return rf"\multicolumn{{{count}}}{{{alignment}}}{{{text}}}"


def _spanning(count: int, text: str) -> str:
    return _row(_multicolumn(count, "l", text))
