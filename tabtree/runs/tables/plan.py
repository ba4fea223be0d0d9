"""From cells to runs: first the searches' trials, then the runs that are reported."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tabtree.errors import InputError
from tabtree.runs.config import DataConfig
from tabtree.runs.config_files import flatten, merge
from tabtree.runs.execution.jobs import Job
from tabtree.runs.experiment import Cell, Experiment, Settings, Table
from tabtree.runs.metrics import cost_of, default_metric, scorers_for
from tabtree.runs.tables.store import ResultStore
from tabtree.training.scoring.scorers import is_scorer


@dataclass(frozen=True)
class SplitPlan:
    """Holds the repeats of one cell that have the same rows, and so share a choice of settings.

    Attributes:
        table: The cell's table.
        cell: The cell.
        repeats: Those of its repeats.
        root: The folder that holds the run folders.
        data_name: The name of their data set.
        trials: For each candidate of the search, its runs. Empty if there is no choice to make.
    """

    table: Table
    cell: Cell
    repeats: list[Settings]
    root: Path
    data_name: str
    trials: list[list[Job]]
    _final_jobs: dict[str, list[Job]] = field(default_factory=dict, repr=False, compare=False)

    def choice(self, store: ResultStore) -> Settings | None:
        """Returns the candidate with the best validation score, or None if none has finished.

        A search that the records hold only a part of has no choice yet, and so no score.
        """
        if not self.trials:
            return self.first_candidate
        if any(job.name in store.recorded_only and not store.get(job) for job in self.trial_jobs):
            return None
        costs = {}
        for place, jobs in enumerate(self.trials):
            results = [result for job in jobs if (result := store.get(job))]
            if len(results) == len(jobs):
                costs[place] = statistics.fmean(self._cost(r.record.metrics) for r in results)
        return self.cell.search[min(costs, key=costs.__getitem__)] if costs else None

    @property
    def first_candidate(self) -> Settings:
        """The search's first settings, or none if the cell has no search."""
        return self.cell.search[0] if self.cell.search else {}

    @property
    def trial_jobs(self) -> list[Job]:
        """The runs of every candidate."""
        return [job for jobs in self.trials for job in jobs]

    def final_jobs(self, choice: Settings | None) -> list[Job]:
        """Returns the runs that are reported under a choice of settings, and none without one."""
        if choice is None:
            return []
        if (key := repr(choice)) not in self._final_jobs:
            measures = () if self.cell.measure is None else (self.cell.measure,)
            wanted = {"measures": measures, "scorers": scorers_of(self.cell)}
            self._final_jobs[key] = [
                Job.of(merge(self.cell.settings, choice, repeat), self.root, **wanted)
                for repeat in self.repeats
            ]
        return self._final_jobs[key]

    def jobs(self, store: ResultStore) -> list[Job]:
        """Returns the trials, and the reported runs as far as the trials have chosen them."""
        return self.trial_jobs + self.final_jobs(self.choice(store))

    def _cost(self, metrics: Mapping[str, dict[str, float]]) -> float:
        if (scores := metrics.get("validation")) is None:
            raise InputError(
                f"The search of {self.cell.row!r}, {self.cell.column!r} has no validation rows "
                "to choose on. Give the cell `inner_folds`."
            )
        metric = self.cell.metric or ""
        return cost_of(scores, metric if metric in scores else default_metric(scores))


class Shard(NamedTuple):
    """Names one of `n_shards` parts of a plan, by its `number` from 1."""

    number: int
    n_shards: int


def scorers_of(cell: Cell) -> tuple[str, ...]:
    """Returns what must be evaluated for a cell's metric, beyond its runs' reports and measure."""
    name = re.sub("^(train|validation|test)_", "", cell.metric or "loss")
    if name in ("error", "seconds") or (cell.measure is not None and not is_scorer(name)):
        return ()
    return scorers_for(name)


def make_plans(experiment: Experiment, root: Path) -> list[SplitPlan]:
    """Plans every cell, with run folders under `root`. A typo stops the command before any work."""
    plans = []
    for table in experiment.tables:
        places = Counter((cell.row, cell.column) for cell in table.cells)
        for cell in table.cells:
            try:
                if places[cell.row, cell.column] > 1:
                    raise InputError("The table has more than one cell there.")
                plans += _plan_cell(table, cell, root)
            except InputError as error:
                where = f"In the table {table.title!r}, at {cell.row!r}, {cell.column!r}"
                raise InputError(f"{where}: {error}") from error
    return plans


def _plan_cell(table: Table, cell: Cell, root: Path) -> list[SplitPlan]:
    if not cell.repeats:
        raise InputError("'repeats' is empty.")
    for key in (key for candidate in cell.search for key in flatten(candidate)):
        if not key.startswith("model"):
            raise InputError(f"A search may vary only 'model_name' and 'model.*', not {key!r}.")
    jobs = [Job.of(merge(cell.settings, *cell.search[:1], repeat), root) for repeat in cell.repeats]
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("Two of its repeats are the same run.")
    repeats_by_rows: dict[DataConfig, list[Settings]] = {}
    for job, repeat in zip(jobs, cell.repeats, strict=True):
        repeats_by_rows.setdefault(job.config.data, []).append(repeat)

    scorers, candidates = scorers_of(cell), cell.search if len(cell.search) > 1 else ()
    folds = [
        {"data.inner_fold": fold, "data.n_inner_folds": cell.inner_folds}
        for fold in range(cell.inner_folds)
    ]

    def trials(candidate: Settings, repeat: Settings) -> list[Job]:
        layers = cell.settings, candidate, repeat
        return [Job.of(merge(*layers, fold), root, scorers=scorers) for fold in folds or [{}]]

    return [
        SplitPlan(
            table, cell, repeats, root, data.name, [trials(c, repeats[0]) for c in candidates]
        )
        for data, repeats in repeats_by_rows.items()
    ]


def shard_of(plans: Iterable[SplitPlan], shard: Shard) -> list[SplitPlan]:
    """Returns one machine's share of the plans.

    Single runs are dealt out, but a search stays whole with the runs that it chooses. They are
    dealt in the order of their models, so that each shard gets its share of the dear ones.
    """
    units: list[tuple[tuple[str, str], SplitPlan]] = []
    for plan in plans:
        for repeats in [plan.repeats] if plan.trials else [[repeat] for repeat in plan.repeats]:
            unit = SplitPlan(plan.table, plan.cell, repeats, plan.root, plan.data_name, plan.trials)
            first = (unit.trial_jobs or unit.final_jobs(unit.first_candidate))[0]
            units.append(((first.config.model_name, first.name), unit))
    kept = set(sorted({key for key, _ in units})[shard.number - 1 :: shard.n_shards])
    return [unit for key, unit in units if key in kept]
