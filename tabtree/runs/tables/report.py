"""Writing a reproduction folder's table.md and table.tex, its two CSV files and its figures."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from tabtree._utils.escaping import for_csv, for_markdown
from tabtree._utils.files import replacing
from tabtree.runs.execution.jobs import Job, Outcome
from tabtree.runs.experiment import Experiment, Section
from tabtree.runs.tables import latex
from tabtree.runs.tables.curves import draw_curves
from tabtree.runs.tables.drawing import draw_table
from tabtree.runs.tables.grid import as_markdown, score_grid
from tabtree.runs.tables.plan import SplitPlan, distinct
from tabtree.runs.tables.ranks import rank_section
from tabtree.runs.tables.results import collect, summarise


@dataclass
class Gaps:
    """Why an experiment's tables may be incomplete or out of date."""

    absent: set[str] = field(default_factory=set)  # data sets
    outcomes: dict[Path, Outcome] = field(default_factory=dict)  # of the runs that did not finish
    stale: dict[Path, str] = field(default_factory=dict)  # by run: the cause

    def stale_lines(self) -> list[str]:
        return [
            f"{count} run{'s' * (count > 1)} may be stale: {cause}. The old scores are shown. "
            "--refresh trains such runs afresh, and --force all runs."
            for cause, count in Counter(self.stale.values()).items()
        ]

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes.values() if not outcome.lacks_library]

    def reason(self, plan: SplitPlan) -> str:
        """Why a cell has no score."""
        if plan.data_name in self.absent:
            return "absent"
        own = [self.outcomes[job.folder] for job in _jobs(plan) if job.folder in self.outcomes]
        return "undefined" if not own else "not installed" if own[0].lacks_library else "failed"


def write_report(
    folder: Path, heading: str, experiment: Experiment, plans: list[SplitPlan], gaps: Gaps
) -> str:
    """Returns the text of table.md."""
    runs = collect(plans)
    cells = summarise(plans, runs)
    relative = runs.assign(folder=[path.relative_to(folder).as_posix() for path in runs["folder"]])
    for name, frame in (("table.csv", cells), ("runs.csv", relative.drop(columns="measured"))):
        with replacing(folder / name) as temporary:
            frame.map(for_csv).to_csv(temporary, index=False)

    sections, for_latex = [], [latex.HEAD]
    for table in experiment.tables:
        own, own_runs = (lines[lines["table"] == table.title] for lines in (cells, runs))
        reasons = {(p.cell.row, p.cell.column): gaps.reason(p) for p in plans if p.table is table}
        grid = score_grid(table, own, reasons)
        figure = draw_table(table, own) if table.figure and own["runs"].any() else None
        sections.append(Section(table.title, as_markdown(table, grid), figure))
        sections += filter(None, [rank_section(table, own_runs)])
        for_latex.append(latex.latex_table(table, grid))
        _saved_figure(folder, Section(f"{table.title} curves", "", draw_curves(table, own_runs)))
    with replacing(folder / "table.tex") as temporary:
        temporary.write_text("\n".join(for_latex), "utf-8")
    if experiment.sections is not None and len(runs):
        try:
            sections += experiment.sections(runs)
        except Exception as error:  # they often need a run that failed; the tables still stand
            gaps.outcomes[folder] = Outcome(Path("sections"), repr(error))

    legend = "Ours is the mean ± deviation over the runs"
    legend += ", and a published figure follows in brackets." if _has_published(experiment) else "."
    blocks = [heading, f"{_effort(plans)} {legend}"]
    for section in sections:
        blocks += [
            f"## {for_markdown(section.title)}",
            section.text,
            _saved_figure(folder, section),
        ]
    lists = {
        "Notes": experiment.notes,
        "Departures from the paper": experiment.departures,
        "Stale": gaps.stale_lines(),
        "Absent": _absences(gaps),
        "Failed": [f"`{one.folder.name}`: {for_markdown(one.error)}" for one in gaps.failures],
    }
    for title, items in lists.items():
        blocks += [f"## {title}", "\n".join(f"- {item}" for item in items)] if items else []
    text = "\n\n".join(filter(None, blocks)) + "\n"
    with replacing(folder / "table.md") as temporary:
        temporary.write_text(text, "utf-8")
    return text


def _saved_figure(folder: Path, section: Section) -> str:
    if section.figure is None:
        return ""
    name = re.sub(r"[^a-z0-9]+", "_", section.title.lower().replace("²", "2")).strip("_")
    for kind in ("png", "pdf"):
        # Publishers refuse matplotlib's usual Type 3 fonts.
        with replacing(folder / f"{name}.{kind}") as temporary, rc_context({"pdf.fonttype": 42}):
            section.figure.savefig(temporary, format=kind, dpi=100)
    return f"![{for_markdown(section.title)}]({name}.png)"


def _jobs(plan: SplitPlan) -> list[Job]:
    choice = plan.choice()
    trials = [job for candidate in plan.trials for job in candidate]
    return trials + ([] if choice is None else plan.final_jobs(choice))


def _effort(plans: list[SplitPlan]) -> str:
    jobs = distinct(job for plan in plans for job in _jobs(plan))
    reports = [report for job in jobs if (report := job.report())]
    if not reports:
        return "No run has finished."
    minutes = sum(sum(report["seconds"].values()) for report in reports) / 60
    hardware = " or ".join(sorted(set(map(_hardware, reports))))
    if len(reports) == 1:
        return f"One run took {minutes:.1f} minutes, on {hardware}."
    return f"{len(reports)} runs took {minutes:.1f} minutes in all, each on {hardware}."


def _hardware(report: Mapping[str, Any]) -> str:
    if report["device"] != "cpu":
        return f"{report['n_devices']} × {report['device']}"
    cores = report["cpu"]["cores"]
    return f"{cores} core{'s' * (cores > 1)} of {report['cpu']['name']}"


def _absences(gaps: Gaps) -> list[str]:
    names = ", ".join(f"`{name}`" for name in sorted(gaps.absent, key=str.lower))
    libraries = {one.error for one in gaps.outcomes.values() if one.lacks_library}
    return [f"Data sets: {names}."] * bool(names) + sorted(libraries)


def _has_published(experiment: Experiment) -> bool:
    return any(
        table.published_means
        or table.quoted
        or any(cell.published is not None for cell in table.cells)
        for table in experiment.tables
    )
