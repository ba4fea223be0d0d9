"""Spreading jobs over processes on this machine: one per GPU, or each with its own cores.

If a worker dies, only the stack that it held fails.
"""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import wait
from typing import Any

import joblib

from tabtree.runs.execution.jobs import Job, Outcome, cut_off, execute_together
from tabtree.runs.execution.workers import Resources, Worker, WorkerDiedError
from tabtree.training.stacking.stack_size import max_runs_per_device

_MOST_CPU_WORKERS = 8  # unless more are asked for: each may take a few GB


def find_devices() -> tuple[str, list[str]]:
    # Asked of a passing process, since JAX would hold the accelerators' memory from then on.
    probe = "import jax; print(jax.default_backend(), jax.local_device_count())"
    found = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    backend, count = found.stdout.split()[-2:] if found.returncode == 0 else ("cpu", "1")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") if backend == "gpu" else None
    return backend, visible.split(",") if visible else [str(n) for n in range(int(count))]


def share_out(backend: str, devices: list[str], n_workers: int | None) -> list[Resources]:
    """A lone worker gets everything. A TPU host allows only one."""
    # macOS and Windows do not let a process pick its cores, so there the workers share all.
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if backend == "cpu":
        n_workers = n_workers or min(joblib.cpu_count(), _MOST_CPU_WORKERS)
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


class Pool:
    """An executor. Its workers start when first needed, and keep their programs until `close`."""

    def __init__(
        self, n_workers: int | None, stack: int | None, prepare: Callable[[], None]
    ) -> None:
        self._n_workers, self._stack, self._prepare = n_workers, stack, prepare
        self._workers: list[Worker] = []

    def __call__(self, batches: list[list[Job]]) -> Iterator[Outcome]:
        """A worker keeps to one batch while any is untouched, and then helps with the longest."""
        if not self._workers:
            backend, devices = find_devices()
            shares = share_out(backend, devices, self._n_workers)
            self._workers = [Worker(resources, self._prepare) for resources in shares]
            n_devices = len(devices) // len(shares) if backend == "gpu" else len(devices)
            self._most = self._stack or n_devices * max_runs_per_device(backend)
        batches = [list(batch) for batch in batches]
        most = min(self._most, math.ceil(sum(map(len, batches)) / len(self._workers)))
        untouched = iter(batches)
        own: dict[Worker, list[Job]] = {}
        busy: dict[Any, tuple[Worker, list[Job]]] = {}  # by pipe

        def hand_out(worker: Worker) -> None:
            own[worker] = own.get(worker) or next(untouched, None) or max(batches, key=len)
            if batch := own[worker]:
                count = most if batch[0].can_stack else 1
                jobs, batch[:] = batch[:count], batch[count:]
                busy[worker.start(partial(execute_together, jobs, self._stack))] = worker, jobs

        for worker in self._workers:
            hand_out(worker)
        while busy:
            for pipe in wait(list(busy)):
                worker, jobs = busy.pop(pipe)
                try:
                    outcomes = worker.collect()
                except WorkerDiedError as error:
                    outcomes = cut_off(jobs, str(error))
                hand_out(worker)
                yield from outcomes

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
