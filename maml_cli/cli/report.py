"""The maml-report command: merges runs and redraws them, computing nothing anew."""

import argparse
from dataclasses import replace
from pathlib import Path

from maml_cli.cli.entry import DONE, FAILED, Parser, enter, warn
from maml_cli.errors import InputError
from maml_cli.inputs import formula

_EXAMPLES = """\
examples:
  maml-report outputs/A outputs/B
  maml-report outputs/* --x beta_tr --lines n1 --panels spectrum --format pdf --table latex
  maml-report outputs/A --x step --columns 'exact_risk*step'
"""
_PICTURES, _TABLES = ("png", "pdf", "svg"), {"markdown": "table.md", "latex": "table.tex"}


def main() -> None:
    enter(_report)


def _names(text: str) -> list[str]:
    return [name for name in formula.split(text) if name]


def _parser() -> Parser:
    parser = Parser(
        "maml-report",
        description="Merge the tables of runs, finished or not, and redraw them. No trial counts twice.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="DIR", help="a folder that maml-run or maml-report wrote")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write; by default a new folder under outputs/")
    add("-x", "--x", metavar="KEY", help="the x axis: a setting, a result, or step for learning curves")
    add("--lines", type=_names, metavar="KEYS", help="settings that get a line for each value")
    add("--panels", type=_names, metavar="KEYS", help="settings that get a panel for each value")
    add("--columns", type=_names, metavar="NAMES", help="what to show: risk, test_loss, columns, or formulas of them")
    add("--title", help="a title for the picture")
    add("--format", type=_names, default=["png"], metavar="FORMATS", help="any of png (the default), pdf and svg")
    add("--table", type=_names, default=["markdown"], metavar="KINDS", help="any of markdown (the default) and latex")
    return parser


def _report(arguments: list[str]) -> int:
    flags = _parser().parse_intermixed_args(arguments)

    from maml_cli.figures.layout import check_choice, check_present
    from maml_cli.request import FigureChoice
    from maml_cli.store import folder

    for option, chosen, known in (("--format", flags.format, _PICTURES), ("--table", flags.table, _TABLES)):
        if not set(chosen) <= set(known):
            raise InputError(f"{option}={','.join(chosen)}: choose from {', '.join(known)}.")
    choice = FigureChoice(flags.x, flags.lines, flags.panels, flags.columns, flags.title)
    check_choice(choice, "--")
    saved = [folder.check_readable(path, str(path)).get("figure", {}) for path in flags.folders]
    if all(figure == saved[0] for figure in saved) and not (flags.x or flags.lines or flags.panels):
        choice = replace(FigureChoice(**saved[0]), **{k: v for k, v in vars(choice).items() if v is not None})
    folder.check_free(flags.output, None)

    from maml_cli.figures.figure import draw
    from maml_cli.report import summary
    from maml_cli.report.merging import merge, save_merged
    from maml_cli.store.files import write_text

    tables, warnings = merge(flags.folders)
    check_present(FigureChoice(flags.x, flags.lines, flags.panels), [one.settings for one in tables.records], "--")
    for warning in warnings:
        warn(warning)
    output = folder.claim(flags.output, "--output")
    try:
        save_merged(output, tables, ["maml-report", *arguments], choice, whole=not warnings)
        for kind in flags.table:
            write_text(output / _TABLES[kind], getattr(summary, kind)(tables, flags.columns))
        draw(tables, choice, [output / f"risk.{suffix}" for suffix in flags.format])
    except OSError as error:
        warn(f"Error: {output} can't be written to: {error.strerror or error}.")
        return FAILED
    print(f"{summary.terminal(tables)}\nResults: {output}")
    return DONE
