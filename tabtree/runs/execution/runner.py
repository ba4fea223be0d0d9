"""Getting jobs done through an executor, less those that are done already."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from tabtree.runs.execution.jobs import Executor, Job, Outcome, distinct
from tabtree.runs.folder import RunFolder

Retrain = Literal["none", "stale", "all"]  # which runs with earlier work are trained afresh


class Runner:
    """Does the jobs of one command, and remembers which did not finish.

    Args:
        executor: Where the jobs run.
        retrain: Which runs with earlier work are trained afresh.
        on_finish: Called with each job that this command finishes, as it does.

    Attributes:
        unfinished: The outcomes of the jobs that did not finish, by folder.
    """

    def __init__(
        self,
        executor: Executor,
        retrain: Retrain = "none",
        on_finish: Callable[[Job], object] = lambda job: None,
    ) -> None:
        self._executor, self._retrain, self._on_finish = executor, retrain, on_finish
        self._seen: set[Path] = set()
        self.unfinished: dict[Path, Outcome] = {}

    def execute(self, jobs: Iterable[Job]) -> None:
        """Does the jobs that are not finished. One that failed earlier is not tried twice."""
        wanted: dict[Path, Job] = {}
        for job in distinct(jobs):
            if job.folder not in self._seen:
                self._seen.add(job.folder)
                if self._retrain == "all" or (self._retrain == "stale" and job.staleness()):
                    RunFolder(job.folder).clear(job.config)
            if not job.is_finished() and job.folder not in self.unfinished:
                wanted[job.folder] = job
        if not wanted:
            return
        batches: dict[str, list[Job]] = {}
        for job in wanted.values():
            batches.setdefault(job.kind, []).append(job)
        for number, outcome in enumerate(self._executor(list(batches.values())), start=1):
            state = outcome.error or "finished"
            print(f"[{number}/{len(wanted)}] {outcome.folder.name}: {state}", file=sys.stderr)
            if outcome.error:
                self.unfinished[outcome.folder] = outcome
            else:
                self._on_finish(wanted[outcome.folder])


def describe_stale(causes: Iterable[str]) -> list[str]:
    """Returns a sentence for each cause of stale scores, with the count of its runs."""
    return [
        f"{count} {'run is' if count == 1 else 'runs are'} stale: {cause}. The old scores are "
        "shown. --refresh trains such runs afresh, and --force all runs."
        for cause, count in Counter(filter(None, causes)).items()
    ]
