"""Finding the results of an experiment's runs: in its records, or else in its work folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tabtree.runs.config import DataConfig
from tabtree.runs.execution.jobs import Job
from tabtree.runs.tables.records import Record


class Result(NamedTuple):
    """Holds a finished run.

    Attributes:
        record: Its scores and all else that is kept of it.
        folder: Its run folder, or None if it comes from the records.
        stale: Why its scores may not be what today's code and data would give, or empty.
    """

    record: Record
    folder: Path | None = None
    stale: str = ""


class ResultStore:
    """Looks up the results of jobs.

    Args:
        records: The records that stand in for runs, by the runs' names.

    Attributes:
        recorded_only: The names of the runs that are never looked for in a folder.
    """

    def __init__(self, records: Mapping[str, Record] | None = None) -> None:
        self._records = records or {}
        self.recorded_only: frozenset[str] = frozenset()
        self._digests = {
            _split_of(record.config().data): record.data_digest for record in self._records.values()
        }
        self._from_folders: dict[tuple[object, ...], Result] = {}

    def is_recorded(self, job: Job) -> bool:
        """Tells whether the records hold all that a job asks for."""
        return job.name in self._records and self._records[job.name].answers(job)

    def get(self, job: Job) -> Result | None:
        """Returns a job's result, or None if it has none yet."""
        if self.is_recorded(job):
            return Result(self._records[job.name])
        key = job.name, job.measures, job.scorers
        if key not in self._from_folders:
            if job.name in self.recorded_only or (record := Record.of(job)) is None:
                return None
            self._from_folders[key] = Result(record, job.folder, self._stale_cause(job, record))
        return self._from_folders[key]

    def _stale_cause(self, job: Job, record: Record) -> str:
        if staleness := job.staleness():
            return staleness.cause
        if self._digests.get(_split_of(job.config.data)) not in (None, record.data_digest):
            return f"this copy of {job.config.data.name} differs from that of the records"
        return ""


def _split_of(data: DataConfig) -> tuple[object, ...]:
    return data.name, data.split, data.protocol, repr(data.changed())
