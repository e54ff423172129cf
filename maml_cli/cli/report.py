"""The maml-report command: merges runs and redraws them, computing nothing anew."""

import argparse
from dataclasses import asdict
from pathlib import Path

from maml_cli.cli.entry import DONE, FAILED, Parser, enter, warn
from maml_cli.figures.choice import OPTIONS, TABLE_FILES, FigureChoice, as_flag

_EXAMPLES = """\
examples:
  maml-report outputs/A outputs/B
  maml-report outputs/* --x beta_tr --lines n1 --panels spectrum --format pdf --table latex
  maml-report outputs/A --x step --columns 'exact_risk*step'
"""


def main() -> None:
    enter(_report)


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
    for name, option in OPTIONS.items():
        takes = {"metavar": option["metavar"]} if option["metavar"] else {"action": "store_false", "default": None}
        add(*["-x"] * (name == "x"), as_flag(name), dest=name, help=option["meaning"], **takes)
    return parser


def _report(arguments: list[str]) -> int:
    flags = _parser().parse_intermixed_args(arguments)

    from maml_cli.store import folder

    typed = FigureChoice.read({name: getattr(flags, name) for name in OPTIONS}, as_flag)
    runs, skipped = folder.RunFolder.open_all(flags.folders)
    saved = [run.manifest.get("figure", {}) for run in runs]
    choice = typed.over(FigureChoice(**saved[0])) if all(figure == saved[0] for figure in saved) else typed
    folder.check_free(flags.output, None)

    from maml_cli.figures.figure import draw
    from maml_cli.report import summary
    from maml_cli.report.merging import merge, save_merged
    from maml_cli.store.files import write_text

    tables, warnings = merge(runs)
    typed.check_present([one.settings for one in tables.records], as_flag)
    for warning in skipped + warnings:
        warn(warning)
    merged = folder.RunFolder.claim(flags.output, "--output")
    output = merged.path
    try:
        save_merged(merged, tables, ["maml-report", *arguments], asdict(choice), whole=not warnings)
        for kind in choice.table or ["markdown"]:
            write_text(output / TABLE_FILES[kind], getattr(summary, kind)(tables, typed.columns))
        draw(tables, choice, [output / f"risk.{suffix}" for suffix in choice.format or ["png"]])
    except OSError as error:
        warn(f"Error: {output} can't be written to: {error.strerror or error}.")
        return FAILED
    print(f"{summary.terminal(tables)}\nResults: {output}")
    return DONE
