"""Spreading jobs over a Slurm cluster, through submitit. Each batch makes tasks of a job array."""

from __future__ import annotations

import contextlib
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tabtree.errors import InputError, import_optional
from tabtree.runs.execution.jobs import Job, Outcome, execute_together, outcomes_of_lost

if TYPE_CHECKING:
    import submitit

_DEFAULTS = {"job_name": "tabtree", "time": 240, "array_parallelism": 64}
_MAX_TASKS = 1000  # in one array, by Slurm's default
_TASK_RUNS = 64  # in one task, unless a stack is larger
_MAX_REQUEUES = 20  # of a task that runs out of time
_POLL_SECONDS = 2  # for result files
_QUEUE_SECONDS = 30  # between calls of squeue, which load the controller


class _Task:
    """When Slurm warns of a timeout or a preemption, submitit queues what `checkpoint` returns."""

    def __call__(
        self, batch: list[Job], stack: int | None, prepare: Callable[[], None]
    ) -> list[Outcome]:
        prepare()
        return execute_together(batch, stack)

    def checkpoint(self, *arguments: Any) -> submitit.helpers.DelayedSubmission:
        # The same work again: finished runs are skipped, and the current ones resume.
        return _submitit().helpers.DelayedSubmission(self, *arguments)


def connect(logs: Path, options: Mapping[str, Any]) -> submitit.SlurmExecutor:
    """Returns an executor for the cluster of this login node.

    Args:
        logs: The folder for Slurm's scripts and logs.
        options: submitit's names for the flags of sbatch, such as `partition` and `gres`.
    """
    library = _submitit()
    if shutil.which("sbatch") is None:
        raise InputError("There is no `sbatch` here. Run this on a cluster's login node.")
    executor = library.SlurmExecutor(logs, max_num_timeout=_MAX_REQUEUES)
    # The tasks must find the user's modules where this process finds them.
    paths = [
        str(Path(p).resolve()) for p in sys.path if not p.startswith((sys.prefix, sys.base_prefix))
    ]
    setup = options.get("setup") or []
    setup = [setup] if isinstance(setup, str) else list(setup)
    setup.append(f"export PYTHONPATH={shlex.quote(':'.join(paths))}${{PYTHONPATH:+:$PYTHONPATH}}")
    try:
        executor.update_parameters(**{**_DEFAULTS, **options, "setup": setup})
    except ValueError as error:
        raise InputError(f"A --slurm option is wrong. {error}") from error
    return executor


def on_slurm(
    batches: list[list[Job]],
    executor: submitit.SlurmExecutor,
    prepare: Callable[[], None],
    stack: int | None = None,
) -> Iterator[Outcome]:
    """Submits batches of jobs as a job array, and yields their outcomes as the tasks end."""
    size = max(stack or 0, _TASK_RUNS)
    batches = [
        jobs[start : start + size] for jobs in batches for start in range(0, len(jobs), size)
    ]
    waiting: dict[submitit.Job, list[Job]] = {}
    try:
        for start in range(0, len(batches), _MAX_TASKS):
            group = batches[start : start + _MAX_TASKS]
            try:
                tasks = executor.map_array(
                    _Task(), group, [stack] * len(group), [prepare] * len(group)
                )
            except _submitit().core.utils.FailedJobError as error:
                raise InputError(f"Slurm refused the jobs: {error}") from error
            print(f"Submitted {len(tasks)} tasks, from {tasks[0].job_id}.", file=sys.stderr)
            waiting |= zip(tasks, group, strict=True)
        for task in _as_they_end(list(waiting)):
            yield from _outcomes(task, waiting.pop(task))
    finally:
        for task in waiting:
            task.cancel(check=False)


def _as_they_end(tasks: list[submitit.Job]) -> Iterator[submitit.Job]:
    """A task has ended when it has a result, or when two looks at the queue have missed it.

    The second look gives a shared disk time to show the result. submitit's own `done` would wait
    for a killed task forever on a cluster without accounting, since it asks `sacct`.
    """
    missed: set[str] = set()
    lost: set[str] = set()
    next_look = 0.0
    while tasks:
        time.sleep(_POLL_SECONDS)
        if time.monotonic() >= next_look:
            next_look = time.monotonic() + _QUEUE_SECONDS
            absent = _not_queued({task.job_id for task in tasks})
            missed, lost = absent, absent & missed
        ended = [t for t in tasks if t.job_id in lost or t.paths.result_pickle.exists()]
        tasks = [task for task in tasks if task not in ended]
        yield from ended


def _not_queued(ids: set[str]) -> set[str]:
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    queue = subprocess.run(command, capture_output=True, text=True)
    return ids - set(queue.stdout.split()) if queue.returncode == 0 else set()


def _outcomes(task: submitit.Job, batch: list[Job]) -> list[Outcome]:
    if task.paths.result_pickle.exists():
        with contextlib.suppress(_submitit().core.utils.UncompletedJobError):
            return task.result()
    error = f"The Slurm task {task.job_id} ended early; see slurm/{task.paths.stderr.name}."
    return outcomes_of_lost(batch, error)


def _submitit() -> ModuleType:
    return import_optional("submitit", "slurm", "Running on Slurm")
