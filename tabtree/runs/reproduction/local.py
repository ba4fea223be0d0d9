"""Spreading jobs over processes on this machine: one per GPU, or each with its own cores.

If a worker dies, only the job that it held fails.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import wait
from typing import Any

from tabtree.runs.reproduction.jobs import Job, Outcome, execute
from tabtree.runs.workers import Resources, Worker, WorkerDiedError

_MOST_CPU_WORKERS = 8  # unless more are asked for: each may take a few GB


def find_resources(n_workers: int | None) -> list[Resources]:
    # Asked of a passing process, since JAX would hold the accelerators' memory from then on.
    probe = "import jax; print(jax.default_backend(), jax.local_device_count())"
    found = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    backend, count = found.stdout.split()[-2:] if found.returncode == 0 else ("cpu", 1)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",") if visible else [str(number) for number in range(int(count))]
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return share_out(backend, devices, cores, n_workers)


def share_out(
    backend: str, devices: list[str], cores: list[int], n_workers: int | None
) -> list[Resources]:
    """A lone worker gets everything, and trains data-parallel. A TPU host allows only one."""
    if backend == "cpu":
        n_workers = n_workers or max(1, min(len(cores), _MOST_CPU_WORKERS))
    else:
        n_workers = min(n_workers or len(devices), len(devices) if backend == "gpu" else 1)
    if n_workers == 1:
        return [Resources()]
    return [
        Resources(
            ",".join(devices[place::n_workers]) if backend == "gpu" else None,
            tuple(cores[place::n_workers]) if len(cores) >= n_workers else None,
        )
        for place in range(n_workers)
    ]


def in_processes(
    batches: list[list[Job]], n_workers: int | None, prepare: Callable[[], None]
) -> Iterator[Outcome]:
    """Each worker keeps to one batch while any is untouched, and then helps with the longest."""
    batches = [list(batch) for batch in batches]
    workers = [Worker(resources, prepare) for resources in find_resources(n_workers)]
    untouched = iter(batches)
    own: dict[Worker, list[Job]] = {}
    busy: dict[Any, tuple[Worker, Job]] = {}  # by pipe

    def hand_out(worker: Worker) -> None:
        own[worker] = own.get(worker) or next(untouched, None) or max(batches, key=len)
        if own[worker]:
            job = own[worker].pop(0)
            busy[worker.start(partial(execute, job))] = worker, job

    try:
        for worker in workers:
            hand_out(worker)
        while busy:
            for pipe in wait(list(busy)):
                worker, job = busy.pop(pipe)
                try:
                    outcome = worker.collect()
                except WorkerDiedError as error:
                    outcome = Outcome(job.folder, str(error))
                hand_out(worker)
                yield outcome
    finally:
        for worker in workers:
            worker.stop()
