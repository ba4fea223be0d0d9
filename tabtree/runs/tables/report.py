"""Writing an experiment's table.md and table.tex, its two CSV files and its figures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib import rc_context

from tabtree._utils.escaping import for_csv, for_markdown
from tabtree._utils.files import replacing
from tabtree.runs.execution.jobs import Outcome, distinct
from tabtree.runs.execution.runner import describe_stale
from tabtree.runs.experiment import Experiment, Section, Table
from tabtree.runs.tables import latex
from tabtree.runs.tables.curves import draw_curves
from tabtree.runs.tables.drawing import draw_table
from tabtree.runs.tables.forecast import duration
from tabtree.runs.tables.grid import Place, as_markdown, score_grid
from tabtree.runs.tables.plan import SplitPlan
from tabtree.runs.tables.ranks import rank_methods, rank_section
from tabtree.runs.tables.results import CSV_COLUMNS, cells_frame, runs_frame
from tabtree.runs.tables.store import Result, ResultStore


class Summary(NamedTuple):
    """Holds what a command prints at its end.

    Attributes:
        text: The text of table.md.
        n_failures: The number of runs that failed.
        stale: A sentence for each cause of stale scores.
    """

    text: str
    n_failures: int = 0
    stale: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    """Writes up an experiment's results.

    Attributes:
        name: The experiment's name, for LaTeX's labels.
        heading: The first lines of table.md.
        experiment: The experiment.
        plans: Its plans.
        store: Their results.
        absent: The data sets that could not be had.
        unfinished: The outcomes of the runs that were tried and did not finish, by folder.
    """

    name: str
    heading: str
    experiment: Experiment
    plans: list[SplitPlan]
    store: ResultStore
    absent: set[str] = field(default_factory=set)
    unfinished: Mapping[Path, Outcome] = field(default_factory=dict)

    def write(self, folder: Path) -> Summary:
        """Writes the files into a folder."""
        runs = runs_frame(self.plans, self.store)
        cells = cells_frame(self.plans, runs)
        run_folders = [f"runs/{path.name}" if path else "" for path in runs["folder"]]
        _write_csv(folder / "table.csv", cells)
        _write_csv(folder / "runs.csv", runs[CSV_COLUMNS].assign(folder=run_folders))

        sections, curves, tex = [], [], [latex.PREAMBLE]
        for table in self.experiment.tables:
            table_cells, table_runs = (f[f["table"] == table.title] for f in (cells, runs))
            grid = score_grid(table, table_cells, table_runs, self._reasons(table))
            has_figure = table.figure and table_cells["runs"].any()
            figure = draw_table(table, table_cells) if has_figure else None
            sections.append(Section(table.title, as_markdown(table, grid), figure))
            if (ranking := rank_methods(table, table_runs)) is not None:
                sections.append(rank_section(table.title, ranking))
            label = f"{_file_name(self.name)}-{_file_name(table.title)}"
            tex.append(latex.latex_table(table, grid, ranking, label))
            curves.append(Section(f"{table.title} curves", "", draw_curves(table, table_runs)))
        _write_text(folder / "table.tex", "\n".join(tex))

        failures = [
            f"`{outcome.folder.name}`: {for_markdown(outcome.error)}"
            for outcome in self.unfinished.values()
            if outcome.obstacle != "library"
        ]
        if self.experiment.sections is not None and len(runs):
            try:
                sections += self.experiment.sections(runs)
            except Exception as error:  # they often need a run that failed; the tables still stand
                failures.append(f"`sections`: {for_markdown(repr(error))}")

        jobs = distinct(job for plan in self.plans for job in plan.jobs(self.store))
        results = [result for job in jobs if (result := self.store.get(job))]
        stale = describe_stale(result.stale for result in results)
        for section in sections + curves:
            _save_figure(folder, section, is_stale=bool(stale))
        text = self._markdown(
            sections, f"{_effort(results)} {self._legend(cells)}", stale, failures
        )
        _write_text(folder / "table.md", text)
        return Summary(text, len(failures), tuple(stale))

    def _markdown(
        self, sections: list[Section], opening: str, stale: list[str], failures: list[str]
    ) -> str:
        blocks = [self.heading, opening]
        if stale:
            blocks.append("**Some scores are stale, and so is whatever is worked out from them.**")
        for title, text, figure, _ in sorted(sections, key=lambda section: not section.is_first):
            blocks += [f"## {for_markdown(title)}", text]
            if figure is not None:
                blocks.append(f"![{for_markdown(title)}]({_file_name(title)}.png)")
        lists = {
            "Notes": self.experiment.notes,
            "Departures from the paper": self.experiment.departures,
            "Stale": stale,
            "Absent": self._absences(),
            "Failed": failures,
        }
        for title, items in lists.items():
            if items:
                blocks += [f"## {title}", "\n".join(f"- {item}" for item in items)]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _reasons(self, table: Table) -> dict[Place, str]:
        """Returns what each cell of a table says if it has no score."""
        plans = (plan for plan in self.plans if plan.table is table)
        return {(plan.cell.row, plan.cell.column): self._reason(plan) for plan in plans}

    def _reason(self, plan: SplitPlan) -> str:
        jobs = plan.jobs(self.store)
        if all(map(self.store.get, jobs)):
            return "undefined"
        if all(job.name in self.store.recorded_only for job in jobs):
            return "not recorded"
        if plan.data_name in self.absent:
            return "absent"
        for outcome in filter(None, (self.unfinished.get(job.folder) for job in jobs)):
            return "not installed" if outcome.obstacle == "library" else "failed"
        return "not run"  # it is another shard's

    def _absences(self) -> list[str]:
        lines = sorted({o.error for o in self.unfinished.values() if o.obstacle == "library"})
        if self.absent:
            names = ", ".join(f"`{name}`" for name in sorted(self.absent, key=str.lower))
            lines.insert(0, f"Data sets: {names}.")
        return lines

    def _legend(self, cells: pd.DataFrame) -> str:
        is_repeated = (cells["runs"] > 1).any()
        ours = "the mean ± deviation over the runs" if is_repeated else "the score of a single run"
        published = ", and a published figure follows in brackets" if self._has_published() else ""
        return f"Ours is {ours}{published}."

    def _has_published(self) -> bool:
        return any(
            table.published_means
            or table.quoted
            or any(cell.published is not None for cell in table.cells)
            for table in self.experiment.tables
        )


def _effort(results: list[Result]) -> str:
    if not results:
        return "No run has finished."
    time = duration(sum(result.record.seconds for result in results))
    devices = " or ".join(sorted({result.record.device for result in results}))
    if len(results) == 1:
        return f"One run trained for {time}, on {devices}."
    return f"{len(results):,} runs trained for {time} in all, each on {devices}."


def _file_name(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", title.lower().replace("²", "2")).strip("_")


def _save_figure(folder: Path, section: Section, is_stale: bool) -> None:
    if section.figure is None:
        return
    if is_stale:
        section.figure.text(0.99, 0.99, "stale", color="red", ha="right", va="top")
    for kind in ("png", "pdf"):
        path = folder / f"{_file_name(section.title)}.{kind}"
        # Publishers refuse matplotlib's usual Type 3 fonts.
        with replacing(path) as temporary, rc_context({"pdf.fonttype": 42}):
            section.figure.savefig(temporary, format=kind, dpi=100)
        section.figure.set_layout_engine("none")  # laid out once, which is half of the time


def _write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as temporary:
        frame.map(for_csv).to_csv(temporary, index=False)


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")
