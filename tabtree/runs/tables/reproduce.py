"""Running an experiment from start to table."""

import json
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tabtree.data import catalogue, storage
from tabtree.errors import InputError
from tabtree.runs.config_files import call_file, experiment_paths, locate, summary
from tabtree.runs.execution.jobs import Executor
from tabtree.runs.experiment import Budget, Experiment, dotted
from tabtree.runs.tables import forecast, narrowing
from tabtree.runs.tables.plan import SplitPlan, plan, trials_of
from tabtree.runs.tables.report import write_report
from tabtree.runs.tables.runner import Again, Runner


@dataclass(frozen=True)
class Reproduction:
    folder: Path
    heading: str
    experiment: Experiment
    plans: list[SplitPlan]

    @classmethod
    def of(
        cls,
        name: str,
        budget: Budget,
        folder: Path,
        only: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
    ) -> Self:
        """Of an experiment file."""
        path = locate("experiment", name, experiment_paths())
        experiment = call_file(path, "get_experiment", budget)
        if not isinstance(experiment, Experiment):
            raise InputError(f"get_experiment() of {name} must return an Experiment.")
        titles = [table.title for table in experiment.tables if table.cells]
        if not titles or len(set(titles)) < len(experiment.tables):
            raise InputError(f"{name} needs tables, each with cells and with its own title.")
        experiment = narrowing.overridden(narrowing.only(experiment, only), overrides or {})
        words = [name, "--budget", budget, *(word for text in only for word in ("--only", text))]
        words += [f"--config.{key}={value}" for key, value in (overrides or {}).items()]
        blocks = f"# {path.stem}", summary(path), f"    tabtree reproduce {shlex.join(words)}"
        return cls.planned("\n\n".join(filter(None, blocks)), experiment, folder)

    @classmethod
    def planned(cls, heading: str, experiment: Experiment, folder: Path) -> Self:
        folder = folder.resolve()
        return cls(folder, heading, experiment, plan(experiment, folder / "runs"))

    def run(self, executor: Executor, again: Again = "none") -> tuple[str, int]:
        """Returns the table, and the count of failures."""
        runner = Runner(executor, again)
        runner.gaps.absent = self._absent_sets(download=True)
        plans = [one for one in self.plans if one.data_name not in runner.gaps.absent]
        runner.execute(trials_of(plans))
        choices = [(one, one.choice()) for one in plans]
        runner.execute([job for one, c in choices if c is not None for job in one.final_jobs(c)])
        text = write_report(self.folder, self.heading, self.experiment, self.plans, runner.gaps)
        runner.warn_of_stale_runs()
        return text, len(runner.gaps.failures)

    def counts(self) -> list[list[str]]:
        """For each table: its runs by state, and a rough cost. It changes nothing."""
        absent = self._absent_sets(download=False)
        by_table = {
            table.title: list(forecast.entries([p for p in self.plans if p.table is table], absent))
            for table in self.experiment.tables
        }
        return forecast.summary(by_table)

    def listing(self) -> Iterator[list[str]]:
        """For each run: its state, its folder and its settings. It changes nothing."""
        for state, job, is_decided in forecast.entries(self.plans, self._absent_sets(False)):
            shown = {k: v for k, v in dotted(job.values).items() if is_decided or "model." not in k}
            words = [f"{key}={json.dumps(v, separators=(',', ':'))}" for key, v in shown.items()]
            yield [state, job.folder.name if is_decided else "(after its search)", " ".join(words)]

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
