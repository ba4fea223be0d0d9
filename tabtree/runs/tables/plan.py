"""From cells to runs: first the searches' trials, then the runs that are reported."""

import dataclasses
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabtree.errors import InputError
from tabtree.runs.execution.jobs import Job
from tabtree.runs.experiment import Cell, Experiment, Settings, Table, dotted, nested
from tabtree.training.scoring.metrics import BUILTIN_METRICS, as_cost
from tabtree.training.scoring.scorers import find_scorer, is_scorer


@dataclass(frozen=True)
class SplitPlan:
    """The repeats of one cell that have the same rows, and so share a choice of settings."""

    table: Table
    cell: Cell
    repeats: list[Settings]
    root: Path
    data_name: str
    trials: list[list[Job]]  # for each candidate; none if there is no choice to make

    def choice(self) -> Settings | None:
        """The candidate with the best validation score. None until some candidate has finished."""
        if not self.trials:
            return self.cell.search[0] if self.cell.search else {}
        found = {}
        for place, jobs in enumerate(self.trials):
            reports = [job.report() for job in jobs]
            if all(reports):
                found[place] = statistics.fmean(self._cost(report) for report in reports)
        return self.cell.search[min(found, key=found.__getitem__)] if found else None

    def final_jobs(self, choice: Settings) -> list[Job]:
        measures = () if self.cell.measure is None else (self.cell.measure,)
        jobs = (Job.of(nested(self.cell.settings, choice, r), self.root) for r in self.repeats)
        return [
            dataclasses.replace(job, measures=measures, scorers=scorers_of(self.cell))
            for job in jobs
        ]

    def _cost(self, report: Any) -> float:
        if (scores := report["metrics"].get("validation")) is None:
            raise InputError(
                f"The search of {self.cell.row!r}, {self.cell.column!r} has no validation rows "
                "to choose on. Give the cell `inner_folds`."
            )
        metric = self.cell.metric or ""
        return as_cost(scores, metric if metric in scores else usual_metric(scores))


def scorers_of(cell: Cell) -> tuple[str, ...]:
    """The scorer of scikit-learn's that the cell's metric names, if it names one."""
    name = re.sub("^(train|validation|test)_", "", cell.metric or "loss")
    if name in (*BUILTIN_METRICS, "error", "seconds") or not (
        cell.measure is None or is_scorer(name)
    ):
        return ()
    find_scorer(name)
    return (name,)


def usual_metric(scores: dict[str, float]) -> str:
    return next(name for name in ("accuracy", "r2", "rmse") if name in scores)


def plan(experiment: Experiment, root: Path) -> list[SplitPlan]:
    """It checks every run's settings, so that a typo stops the command before any work."""
    plans = []
    for table in experiment.tables:
        places = [(cell.row, cell.column) for cell in table.cells]
        for cell in table.cells:
            try:
                if places.count((cell.row, cell.column)) > 1:
                    raise InputError("The table has more than one cell there.")
                plans += _plan_cell(table, cell, root)
            except InputError as error:
                where = f"In the table {table.title!r}, at {cell.row!r}, {cell.column!r}"
                raise InputError(f"{where}: {error}") from error
    return plans


def _plan_cell(table: Table, cell: Cell, root: Path) -> list[SplitPlan]:
    if not cell.repeats:
        raise InputError("'repeats' is empty.")
    searched = {key for candidate in cell.search for key in dotted(candidate)}
    if strays := [key for key in searched if not key.startswith("model")]:
        raise InputError(f"A search may vary only 'model_name' and 'model.*', not {strays[0]!r}.")
    jobs = [Job.of(nested(cell.settings, *cell.search[:1], r), root) for r in cell.repeats]
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("Two of its repeats are the same run.")
    scorers = scorers_of(cell)
    by_rows: dict[Any, list[Settings]] = {}
    for job, repeat in zip(jobs, cell.repeats, strict=True):
        by_rows.setdefault(job.config.data, []).append(repeat)
    inner = [
        {"data.inner_fold": fold, "data.n_inner_folds": cell.inner_folds}
        for fold in range(cell.inner_folds)
    ]

    def trials(first: Settings) -> list[list[Job]]:
        def trial(*layers: Settings) -> Job:
            return dataclasses.replace(
                Job.of(nested(cell.settings, *layers), root), scorers=scorers
            )

        return [
            [trial(candidate, first, fold) for fold in inner or [{}]]
            for candidate in (cell.search if len(cell.search) > 1 else ())
        ]

    return [
        SplitPlan(table, cell, group, root, data.name, trials(group[0]))
        for data, group in by_rows.items()
    ]


def trials_of(plans: Iterable[SplitPlan]) -> list[Job]:
    return [job for one in plans for candidate in one.trials for job in candidate]


def distinct(jobs: Iterable[Job]) -> list[Job]:
    """Each run once, with every measure that any cell asks of it."""
    merged: dict[Path, Job] = {}
    for job in jobs:
        earlier = merged.get(job.folder, job)
        measures = tuple(dict.fromkeys(earlier.measures + job.measures))
        if len({measure.__name__ for measure in measures}) < len(measures):
            raise InputError("A measure is kept under its function's name, so each needs its own.")
        scorers = tuple(dict.fromkeys(earlier.scorers + job.scorers))
        merged[job.folder] = dataclasses.replace(earlier, measures=measures, scorers=scorers)
    return list(merged.values())


def in_batches(jobs: Iterable[Job]) -> list[list[Job]]:
    batches: dict[str, list[Job]] = {}
    for job in jobs:
        batches.setdefault(job.kind, []).append(job)
    return list(batches.values())
