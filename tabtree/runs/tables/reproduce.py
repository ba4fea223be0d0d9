"""Running an experiment from start to table, or writing its table from its records."""

import dataclasses
import json
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from tabtree.data import catalogue, storage
from tabtree.errors import InputError
from tabtree.runs.config_files import call_file, experiment_paths, flatten, locate, summary
from tabtree.runs.execution.jobs import Executor, Job, distinct
from tabtree.runs.execution.runner import Retrain, Runner
from tabtree.runs.experiment import Budget, Cell, Experiment, Table
from tabtree.runs.tables import adding, forecast, narrowing
from tabtree.runs.tables.plan import Shard, SplitPlan, make_plans, shard_of
from tabtree.runs.tables.records import (
    Record,
    append_records,
    read_records,
    records_path,
    tidy_records,
)
from tabtree.runs.tables.report import Report, Summary
from tabtree.runs.tables.store import ResultStore
from tabtree.runs.workdir import claim_workdir


@dataclass(frozen=True)
class Request:
    """Holds what `tabtree reproduce` was asked for, under the names of its flags.

    Attributes:
        name: A packaged experiment's name, or the path of a `.py` file.
        budget: Which of its plans to take.
        only: The data sets or methods to keep.
        overrides: Settings to change, by dotted keys.
        recorded: Whether the experiment's own runs are read from its records, and never trained.
        add: Further methods to train beside the recorded ones.
        record: Whether to train only the runs that have no record, and add theirs.
        shard: The part of the runs to train, or None for all.
    """

    name: str
    budget: Budget = "cpu"
    only: Sequence[str] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    recorded: bool = False
    add: Sequence[str] = ()
    record: bool = False
    shard: Shard | None = None

    def __post_init__(self) -> None:
        if self.add and not self.recorded:
            raise InputError(
                "--add sets a method beside the recorded ones, so it needs --recorded."
            )
        if (self.recorded or self.record) and self.budget != "cpu":
            raise InputError("The records are those of the `cpu` budget. Leave out --budget.")
        if self.record and self.overrides:
            raise InputError("--record keeps the experiment's own runs, so it takes no --config.")
        if self.recorded and self.overrides and not self.add:
            raise InputError("Recorded runs cannot be changed. --config applies to what you --add.")
        for key in filter(adding.is_of_the_split, self.overrides if self.add else ()):
            raise InputError(f"An added method has the recorded splits and seeds, and no {key!r}.")

    @property
    def command(self) -> str:
        """The command line that gives the same table."""
        words = ["tabtree", "reproduce", self.name]
        words += ["--recorded"] if self.recorded else ["--budget", self.budget]
        for flag, texts in (("--add", self.add), ("--only", self.only)):
            words += [word for text in texts for word in (flag, text)]
        if self.shard is not None:
            words += ["--shard", f"{self.shard.number}/{self.shard.n_shards}"]
        return shlex.join(words + [f"--config.{k}={v}" for k, v in self.overrides.items()])


@dataclass(frozen=True)
class Reproduction:
    """Holds an experiment that is planned in a work folder, ready to be run or priced.

    Attributes:
        name: The experiment's name.
        heading: The first lines of its table.md.
        experiment: Its tables.
        folder: The work folder.
        plans: The plans of all its cells.
        to_train: The plans whose runs this command may train.
        store: Where the results are looked up.
        records_file: The experiment's records, if it may have any.
        is_recording: Whether finished runs are added to those.
    """

    name: str
    heading: str
    experiment: Experiment
    folder: Path
    plans: list[SplitPlan]
    to_train: list[SplitPlan]
    store: ResultStore = field(default_factory=ResultStore)
    records_file: Path | None = None
    is_recording: bool = False

    @classmethod
    def planned(cls, name: str, heading: str, experiment: Experiment, folder: Path) -> Self:
        """Plans an experiment that has no records, such as a sweep."""
        plans = make_plans(experiment, folder.resolve() / "runs")
        return cls(name, heading, experiment, folder.resolve(), plans, plans)

    @classmethod
    def of(cls, request: Request, folder: Path, retrain: Retrain = "none") -> Self:
        """Plans an experiment file as requested. Recording with `retrain="all"` starts anew."""
        path = locate("experiment", request.name, experiment_paths())
        experiment, store, added = _load(path, request.budget), ResultStore(), None
        if request.recorded:
            experiment, store, added = _from_records(experiment, path, request, folder)
        elif request.record and retrain != "all":
            store = ResultStore(read_records(records_path(path)))
        experiment = narrowing.only(experiment, request.only, added or ())
        experiment = narrowing.overridden(experiment, request.overrides, added)

        blocks = f"# {path.stem}", summary(path), f"    {request.command}"
        planned = cls.planned(path.stem, "\n\n".join(filter(None, blocks)), experiment, folder)
        to_train = planned.plans
        if added is not None:
            to_train = [
                p for p in to_train if narrowing.method_and_set(p.table, p.cell)[0] in added
            ]
            trainable = {job.name for plan in to_train for job in plan.jobs(store)}
            every = {job.name for plan in planned.plans for job in plan.jobs(store)}
            store.recorded_only = frozenset(every - trainable)
        if request.shard is not None:
            to_train = shard_of(to_train, request.shard)
        return dataclasses.replace(
            planned,
            to_train=to_train,
            store=store,
            records_file=records_path(path),
            is_recording=request.record,
        )

    def run(self, executor: Executor, retrain: Retrain = "none") -> Summary:
        """Trains what is left, and writes the tables into the work folder.

        Args:
            executor: Where the runs are trained.
            retrain: Which runs with earlier work are trained afresh.
        """
        claim_workdir(self.folder)
        absent = self._absent_sets(download=True)
        plans = [plan for plan in self.to_train if plan.data_name not in absent]
        runner = Runner(executor, retrain, on_finish=lambda job: self._record([job]))

        def train(jobs: list[Job]) -> None:
            jobs = [job for job in distinct(jobs) if not self.store.is_recorded(job)]
            runner.execute(jobs)
            self._record(jobs, tidy=True)  # with those that had finished before

        train([job for plan in plans for job in plan.trial_jobs])
        train([job for plan in plans for job in plan.final_jobs(plan.choice(self.store))])
        results = self.plans, self.store, absent, runner.unfinished
        return Report(self.name, self.heading, self.experiment, *results).write(self.folder)

    def counts(self) -> list[list[str]]:
        """Returns each table's runs by state, and the time that is left. It changes nothing."""
        absent = self._absent_sets(download=False)
        runs_by_table = {}
        for table in self.experiment.tables:
            plans = [plan for plan in self.to_train if plan.table is table]
            runs_by_table[table.title] = list(forecast.planned_runs(plans, self.store, absent))
        files = {*map(records_path, experiment_paths().values()), self.records_file}
        records = {n: r for file in filter(None, files) for n, r in read_records(file).items()}
        for run in (run for runs in runs_by_table.values() for run in runs):
            if run.is_decided and (result := self.store.get(run.job)):
                records[run.job.name] = result.record
        return forecast.cost_table(runs_by_table, records.values())

    def listing(self) -> Iterator[list[str]]:
        """Yields each run's state, folder and settings. It changes nothing."""
        absent = self._absent_sets(download=False)
        for state, job, is_decided in forecast.planned_runs(self.to_train, self.store, absent):
            words = [
                f"{key}={json.dumps(value, separators=(',', ':'))}"
                for key, value in flatten(job.values).items()
                if is_decided or not key.startswith("model.")
            ]
            yield [state, job.name if is_decided else "(after its search)", " ".join(words)]

    def _record(self, jobs: list[Job], tidy: bool = False) -> None:
        if not self.is_recording or self.records_file is None:
            return
        results = filter(None, map(self.store.get, jobs))
        if records := [result.record for result in results if not result.stale]:
            append_records(self.records_file, records)
            if tidy:
                tidy_records(self.records_file)

    def _absent_sets(self, download: bool) -> set[str]:
        """Downloads here, once, since a cluster's workers may have no network."""
        absent = set()
        plans = (p for p in self.to_train if not self._is_recorded(p))
        for name in dict.fromkeys(plan.data_name for plan in plans):
            catalogue.require_known(name)
            if (entry := catalogue.entries().get(name)) is None:
                continue
            if download and not storage.is_offline():
                try:
                    storage.obtain(entry.files)
                except InputError as error:
                    print(f"warning: {error}", file=sys.stderr)
            if not catalogue.is_available(entry) and (download or storage.is_offline()):
                absent.add(name)
        return absent

    def _is_recorded(self, plan: SplitPlan) -> bool:
        is_recorded = self.store.is_recorded
        return all(map(is_recorded, plan.trial_jobs)) and all(
            map(is_recorded, plan.jobs(self.store))
        )


def _load(path: Path, budget: Budget) -> Experiment:
    experiment = call_file(path, "get_experiment", budget)
    if not isinstance(experiment, Experiment):
        raise InputError(f"get_experiment() of {path} must return an Experiment.")
    titles = {table.title for table in experiment.tables if table.cells}
    if not titles or len(titles) < len(experiment.tables):
        raise InputError(f"{path} needs tables, each with cells and with its own title.")
    return experiment


def _from_records(
    experiment: Experiment, path: Path, request: Request, folder: Path
) -> tuple[Experiment, ResultStore, set[str]]:
    """Returns the experiment on the data sets that have records, with the added methods' names."""
    records: dict[str, Record] = read_records(records_path(path))
    store = ResultStore(records)
    plans = make_plans(experiment, folder.resolve() / "runs")
    recorded_sets = {
        (plan.table.title, narrowing.method_and_set(plan.table, plan.cell)[1])
        for plan in plans
        if all(map(store.is_recorded, plan.trial_jobs))
        and any(map(store.is_recorded, plan.final_jobs(plan.choice(store))))
    }
    if not recorded_sets:
        raise InputError(
            f"{path.stem} has no records yet. `tabtree reproduce {request.name}` trains its runs."
        )

    def is_on_a_recorded_set(table: Table, cell: Cell) -> bool:
        return (table.title, narrowing.method_and_set(table, cell)[1]) in recorded_sets

    jobs = distinct(job for plan in plans for job in plan.jobs(store))
    if (n_recorded := sum(map(store.is_recorded, jobs))) < len(jobs):
        note = (
            f"{n_recorded:,} of the plan's {len(jobs):,} runs are recorded. Data sets with none "
            "are left out."
        )
        experiment = dataclasses.replace(experiment, notes=[note, *experiment.notes])
    methods = adding.read_methods(request.add, experiment)
    if methods:
        experiment = adding.with_methods(experiment, methods, plans, store)
    return narrowing.with_cells(experiment, is_on_a_recorded_set), store, set(methods)
