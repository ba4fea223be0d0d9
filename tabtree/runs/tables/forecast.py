"""What an experiment has left to do, and how long runs of the same kind took."""

import dataclasses
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tabtree.runs.config import RunConfig
from tabtree.runs.execution.jobs import Job, distinct
from tabtree.runs.tables.plan import SplitPlan
from tabtree.runs.tables.records import Record
from tabtree.runs.tables.store import ResultStore

STATES = ("finished", "stale", "to run", "absent")


class PlannedRun(NamedTuple):
    """Holds one run of a plan.

    Attributes:
        state: One of `STATES`.
        job: The run.
        is_decided: Whether its settings are final. If not, its search has yet to choose them.
    """

    state: str
    job: Job
    is_decided: bool


def planned_runs(
    plans: list[SplitPlan], store: ResultStore, absent: set[str]
) -> Iterator[PlannedRun]:
    """Yields each run of the plans once. `absent` are the data sets that cannot be had."""
    decided = [job for plan in plans for job in plan.trial_jobs]
    undecided = []
    for plan in plans:
        if all(map(store.get, plan.trial_jobs)):
            decided += plan.final_jobs(plan.choice(store))
        else:  # a run that is also a trial counts as that
            tried = {job.name for job in plan.trial_jobs}
            undecided += [j for j in plan.final_jobs(plan.first_candidate) if j.name not in tried]
    for is_decided, jobs in ((True, decided), (False, undecided)):
        for job in distinct(jobs):
            if is_decided and (result := store.get(job)):
                state = "stale" if result.stale else "finished"
            else:
                state = "absent" if job.config.data.name in absent else "to run"
            yield PlannedRun(state, job, is_decided)


def cost_table(
    runs_by_table: Mapping[str, list[PlannedRun]], records: Iterable[Record]
) -> list[list[str]]:
    """Counts each table's runs by state, and prices those that are left.

    Args:
        runs_by_table: The runs of each table, by its title.
        records: Finished runs. A run is priced at the median of those that differ from it only
            in their seed, split or label, and is of unknown cost if there are none.

    Returns:
        A header, a line for each table and, for several, one in which a shared run counts once.
    """
    records_by_work: dict[str, list[Record]] = {}
    for record in records:
        records_by_work.setdefault(_work_of(record.config()), []).append(record)
    groups = dict(runs_by_table)
    if len(groups) > 1:
        every = (run for runs in runs_by_table.values() for run in runs)
        groups["All"] = list({(run.job.name, run.is_decided): run for run in every}.values())

    lines = [["table", "runs", *STATES, "time to run"]]
    for title, runs in groups.items():
        counts = Counter(run.state for run in runs)
        left = [records_by_work.get(_work_of(r.job.config)) for r in runs if r.state == "to run"]
        figures = (f"{count:,}" for count in (len(runs), *(counts[state] for state in STATES)))
        lines.append([title, *figures, _price(left)])
    return lines


def _work_of(config: RunConfig) -> str:
    """Returns a key that runs share if they differ only in their seed, split or label."""
    inner_fold = None if config.data.inner_fold is None else 0
    label = None if config.data.label is None else 0
    data = dataclasses.replace(config.data, split=0, label=label, inner_fold=inner_fold)
    return repr((config.model_name, data, config.model))


def _price(runs: list[list[Record] | None]) -> str:
    """Takes, for each run, the records of finished ones of its kind."""
    known = [statistics.median(record.seconds for record in kind) for kind in runs if kind]
    n_accelerated = sum(any(record.is_accelerated for record in kind) for kind in runs if kind)
    n_unknown = len(runs) - len(known)
    if not known:
        return "unknown" if runs else "-"
    rest = f", and unknown for {n_unknown:,} of the runs" if n_unknown else ""
    where = f", with {n_accelerated:,} of the runs on an accelerator" if n_accelerated else ""
    return f"about {duration(sum(known))}{where}{rest}"


def duration(seconds: float) -> str:
    """Returns a time in words, in the largest unit of which it has two."""
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    amount = seconds / size
    return f"{amount:,.0f} {name}" if amount >= 10 else f"{amount:.1f} {name}"
