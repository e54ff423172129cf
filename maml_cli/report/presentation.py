"""Carries out a choice of comparisons, tables and pictures. A run, maml-report and Python all come through here."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from maml_cli.figures.choice import TABLE_FILES, FigureChoice, Spelling
from maml_cli.report import summary
from maml_cli.report.best import best
from maml_cli.report.tables import Tables
from maml_cli.report.versus import comparison_table, versus, without_baselines
from maml_cli.report.view import View
from maml_cli.store.csv_file import write_csv
from maml_cli.store.files import atomic, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """Some tables, and what to make of them. Each part is worked out when first asked for."""

    def __init__(self, tables: Tables, choice: FigureChoice) -> None:
        self.tables, self.choice = tables, choice

    @classmethod
    def checked(cls, tables: Tables, typed: FigureChoice, saved: FigureChoice, spell: Spelling = str) -> "Report":
        """Lay the options that were typed over a run's own, and refuse what these rows don't allow."""
        settings, choice = [record.settings for record in tables.records], typed.over(saved)
        typed.check_present(settings, spell)
        choice.check([record.given for record in tables.records], settings, spell)
        return cls(tables, choice)

    @cached_property
    def best(self) -> View | None:
        return best(self.tables, self.choice.best_over) if self.choice.best_over else None

    @cached_property
    def comparison(self) -> View | None:
        return versus(self.tables, self.choice.versus, self.choice.best_over or ()) if self.choice.versus else None

    @cached_property
    def comparisons(self) -> dict[str, pd.DataFrame]:
        """The rows of best.csv and comparison.csv, by the files' names."""
        frames = {"best": self.best.rows} if self.best else {}
        return frames | ({"comparison": comparison_table(self.comparison)} if self.comparison else {})

    @cached_property
    def shown(self) -> View:
        """The rows of the picture and the tables. A single winner is shown among the rows that it beat."""
        if self.comparison and self.comparison.records:
            return self.comparison
        everything = View.of(self.tables)
        if not (self.best and self.best.records):
            return everything
        placed = set(self.choice.names("x", "lines", "panels", "heatmap")).intersection(self.choice.best_over or ())
        if len(self.best.records) > 1 and not placed:
            return self.best
        winners = set(map(id, self.best.records))
        return replace(
            everything, rows=everything.rows.assign(is_best=[id(cell) in winners for cell in everything.records])
        )

    def terminal(self, quantities: list[str] | None = None) -> str:
        """Return the results, then the best rows, then the comparison. The last of them shows `quantities`."""
        parts = [("", View.of(self.tables), "results.csv")]
        if self.best:
            parts.append(
                (f"The least test loss over {', '.join(self.choice.best_over or ())}:\n", self.best, "best.csv")
            )
        if self.comparison:
            parts.append(
                (f"Test loss against {self.choice.versus}:\n", without_baselines(self.comparison), "comparison.csv")
            )
        return "\n\n".join(
            heading
            + (
                summary.terminal(view, file, quantities if file == parts[-1][2] else None)
                if view.records
                else " ".join(view.remarks)
            )
            for heading, view, file in parts
        )

    def table(self, kind: str) -> str:
        if kind == "latex":
            from maml_cli.figures.latex import latex

            return latex(self.shown, self.choice)
        view = (
            without_baselines(self.shown)
            if self.shown.baseline
            else self.best
            if self.best and self.best.records
            else self.shown
        )
        return summary.markdown(view, self.choice.columns, self.choice.bounds is not False)

    def picture(self, axes: Any = None) -> "Figure":
        from maml_cli.figures import figure  # imports matplotlib

        return (
            figure.build(self.shown, self.choice) if axes is None else figure.draw_into(axes, self.shown, self.choice)
        )

    def write_tables(self, folder: Path) -> None:
        for name, frame in self.comparisons.items():
            write_csv(folder / f"{name}.csv", frame)
        for kind in self.choice.table or ():
            write_text(folder / TABLE_FILES[kind], self.table(kind))

    def write_picture(self, folder: Path) -> None:
        from maml_cli.figures.figure import build

        picture = build(self.shown, self.choice)
        for suffix in self.choice.format or ["png"]:
            with atomic(folder / f"risk.{suffix}") as file:
                picture.savefig(file, format=suffix)
        write_text(folder / "caption.txt", picture.caption + "\n")
