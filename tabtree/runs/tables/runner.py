"""Getting jobs done through an executor, less those that are done already."""

import sys
from pathlib import Path
from typing import Literal

from tabtree.runs.execution.jobs import Executor, Job
from tabtree.runs.folder import RunFolder
from tabtree.runs.tables.plan import distinct, in_batches
from tabtree.runs.tables.report import Gaps

Again = Literal["none", "stale", "all"]  # which runs with earlier work are trained afresh


class Runner:
    def __init__(self, executor: Executor, again: Again) -> None:
        self._executor, self._again = executor, again
        self._seen: set[Path] = set()
        self.gaps = Gaps()

    def execute(self, jobs: list[Job]) -> None:
        """What failed earlier in this command is not tried twice."""
        jobs = distinct(jobs)
        for job in (job for job in jobs if job.folder not in self._seen):
            if self._again == "all" or (self._again == "stale" and job.staleness()):
                RunFolder(job.folder).clear(job.config)
            elif cause := job.staleness():
                RunFolder(job.folder).check(job.config)
                self.gaps.stale[job.folder] = cause
            self._seen.add(job.folder)
        wanted = [
            job for job in jobs if not (job.is_finished() or job.folder in self.gaps.outcomes)
        ]
        if not wanted:
            return
        for number, outcome in enumerate(self._executor(in_batches(wanted)), start=1):
            if outcome.error:
                self.gaps.outcomes[outcome.folder] = outcome
            state = outcome.error or "finished"
            print(f"[{number}/{len(wanted)}] {outcome.folder.name}: {state}", file=sys.stderr)

    def warn_of_stale_runs(self) -> None:
        for line in self.gaps.stale_lines():
            print(f"warning: {line}", file=sys.stderr)
