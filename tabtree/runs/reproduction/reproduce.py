"""Running an experiment file from start to table."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from tabtree.data import catalogue, storage
from tabtree.errors import InputError
from tabtree.runs.config_files import call_file, experiment_paths, locate, summary
from tabtree.runs.experiment import Budget, Experiment, dotted
from tabtree.runs.folder import RunFolder
from tabtree.runs.reproduction.jobs import Executor, Job
from tabtree.runs.reproduction.plan import SplitPlan, distinct, in_batches, plan
from tabtree.runs.reproduction.report import Gaps, write_report

Again = Literal["none", "stale", "all"]  # which runs with earlier work are trained afresh


@dataclass(frozen=True)
class Reproduction:
    folder: Path
    heading: str
    experiment: Experiment
    plans: list[SplitPlan]

    @classmethod
    def of(cls, name: str, budget: Budget, folder: Path) -> Self:
        path = locate("experiment", name, experiment_paths())
        experiment = call_file(path, "get_experiment", budget)
        if not isinstance(experiment, Experiment):
            raise InputError(f"get_experiment() of {name} must return an Experiment.")
        titles = [table.title for table in experiment.tables if table.cells]
        if not titles or len(set(titles)) < len(experiment.tables):
            raise InputError(f"{name} needs tables, each with cells and with its own title.")
        if folder.exists() and not folder.is_dir():
            raise InputError(f"The folder {folder} is a file.")
        blocks = f"# {path.stem}", summary(path), f"    tabtree reproduce {name} --budget {budget}"
        folder = folder.resolve()
        plans = plan(experiment, folder / "runs")
        return cls(folder, "\n\n".join(filter(None, blocks)), experiment, plans)

    def run(self, executor: Executor, again: Again = "none") -> tuple[str, int]:
        """Returns the table, and the count of failures."""
        gaps, seen = Gaps(self._absent_sets(download=True)), set[Path]()

        def execute(jobs: list[Job]) -> None:
            for job in distinct(job for job in jobs if job.folder not in seen):
                if again == "all" or (again == "stale" and job.staleness()):
                    RunFolder(job.folder).clear(job.config)
                elif cause := job.staleness():
                    RunFolder(job.folder).check(job.config)
                    gaps.stale[job.folder] = cause
                seen.add(job.folder)
            _execute(jobs, executor, gaps)

        plans = [one for one in self.plans if one.data_name not in gaps.absent]
        execute(_trials(plans))
        choices = [(one, one.choice()) for one in plans]
        execute([job for one, c in choices if c is not None for job in one.final_jobs(c)])
        text = write_report(self.folder, self.heading, self.experiment, self.plans, gaps)
        for line in gaps.stale_lines():
            print(f"warning: {line}", file=sys.stderr)
        return text, len(gaps.failures)

    def listing(self) -> Iterator[list[str]]:
        """For each run: its state, its folder and its settings. It changes nothing."""
        absent, trials = self._absent_sets(download=False), _trials(self.plans)
        finals, undecided = [], []
        for one in self.plans:
            if all(job.is_finished() for job in _trials([one])):
                finals += one.final_jobs(one.choice() or {})
            else:  # a run that is also a trial is listed as that
                tried = {job.folder for job in _trials([one])}
                undecided += [
                    j for j in one.final_jobs(one.cell.search[0]) if j.folder not in tried
                ]
        known = [(job, job.folder.name) for job in distinct(trials + finals)]
        for job, name in known + [(job, "(after its search)") for job in distinct(undecided)]:
            state = "absent" if job.config.data.name in absent else "to run"
            is_known = name == job.folder.name
            shown = {k: v for k, v in dotted(job.values).items() if is_known or "model." not in k}
            words = [f"{key}={json.dumps(v, separators=(',', ':'))}" for key, v in shown.items()]
            if is_known and job.is_finished():
                state = "stale" if job.staleness() else "finished"
            yield [state, name, " ".join(words)]

    def _absent_sets(self, download: bool) -> set[str]:
        """Downloads happen here, once, since a cluster's workers may have no network."""
        absent = set()
        for name in dict.fromkeys(one.data_name for one in self.plans):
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


def _trials(plans: Iterable[SplitPlan]) -> list[Job]:
    return [job for one in plans for candidate in one.trials for job in candidate]


def _execute(jobs: list[Job], executor: Executor, gaps: Gaps) -> None:
    """What failed earlier in this command is not tried twice."""
    wanted = [j for j in distinct(jobs) if not (j.is_finished() or j.folder in gaps.outcomes)]
    if not wanted:
        return
    for number, outcome in enumerate(executor(in_batches(wanted)), start=1):
        if outcome.error:
            gaps.outcomes[outcome.folder] = outcome
        state = outcome.error or "finished"
        print(f"[{number}/{len(wanted)}] {outcome.folder.name}: {state}", file=sys.stderr)
