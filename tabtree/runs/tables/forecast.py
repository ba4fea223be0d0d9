"""What an experiment has left to do, and roughly how long that takes."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tabtree.runs.execution.jobs import Job
from tabtree.runs.tables.plan import SplitPlan, distinct, trials_of

STATES = ("finished", "stale", "to run", "absent")
_RUN_SECONDS = 2.0  # for its data, its share of a compilation and its files
# On one core, on a data set typical of the model's paper: an epoch, a round or a tree.
_STEP_SECONDS = {"dofen": 3.0, "dndf": 2.0, "treeg": 0.3, "lcn": 0.1, "sbn": 0.1, "gbdt": 0.03}
_OTHER_STEP_SECONDS = {True: 0.08, False: 0.01}  # by whether it trains by gradients


class Entry(NamedTuple):
    state: str
    job: Job
    is_decided: bool  # or else its search has yet to choose its settings


def entries(plans: list[SplitPlan], absent: set[str]) -> Iterator[Entry]:
    """Each run once. It changes nothing."""
    finals, undecided = [], []
    for one in plans:
        if all(job.is_finished() for job in trials_of([one])):
            finals += one.final_jobs(one.choice() or {})
        else:  # a run that is also a trial counts as that
            tried = {job.folder for job in trials_of([one])}
            undecided += [j for j in one.final_jobs(one.cell.search[0]) if j.folder not in tried]
    for is_decided, jobs in ((True, trials_of(plans) + finals), (False, undecided)):
        for job in distinct(jobs):
            state = "absent" if job.config.data.name in absent else "to run"
            if is_decided and job.is_finished():
                state = "stale" if job.staleness() else "finished"
            yield Entry(state, job, is_decided)


def summary(by_table: Mapping[str, list[Entry]]) -> list[list[str]]:
    """A line for each table and, for several, one for all, in which a shared run counts once."""
    every = list(
        {(e.job.folder, e.is_decided): e for own in by_table.values() for e in own}.values()
    )
    paces = _measured_paces([entry.job for entry in every if entry.state in ("finished", "stale")])
    lines = [["table", "runs", *STATES, "time to run"]]
    for title, own in (dict(by_table) | ({"All": every} if len(by_table) > 1 else {})).items():
        counts = Counter(entry.state for entry in own)
        seconds = sum(_seconds(entry.job, paces) for entry in own if entry.state == "to run")
        figures = (f"{count:,}" for count in (len(own), *(counts[state] for state in STATES)))
        lines.append([title, *figures, _duration(seconds)])
    return lines


def _measured_paces(finished: list[Job]) -> dict[tuple[str, str], float]:
    """Seconds for a unit of work, by model and data set."""
    found: dict[tuple[str, str], list[float]] = {}
    for job in finished:
        report: Any = job.report()
        found.setdefault(_pair(job), []).append(sum(report["seconds"].values()) / _work(job))
    return {pair: statistics.median(own) for pair, own in found.items()}


def _seconds(job: Job, paces: Mapping[tuple[str, str], float]) -> float:
    if _pair(job) in paces:
        return paces[_pair(job)] * _work(job)
    usual = _STEP_SECONDS.get(job.config.model_name, _OTHER_STEP_SECONDS[job.can_stack])
    return _RUN_SECONDS + usual * _work(job)


def _pair(job: Job) -> tuple[str, str]:
    return job.config.model_name, job.config.data.name


def _work(job: Job) -> float:
    """Its epochs, rounds or trees. Early stopping is taken to end it after three patiences."""
    own = vars(job.config.model)
    steps = own.get("epochs") or own.get("n_rounds") or own.get("n_trees") or 100
    steps = min(steps, 3 * own["patience"] + steps // 10) if own["patience"] else steps
    share = own["n_train_forests"] / own["n_forests"] if own.get("n_train_forests") else 1
    return steps * own.get("n_members", 1) * max(share, 0.2)


def _duration(seconds: float) -> str:
    if not seconds:
        return "-"
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"about {float(f'{seconds / size:.1g}'):,.0f} {name}"
