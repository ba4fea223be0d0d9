"""Spreading jobs over processes on this machine: one per GPU, or each with its own cores.

If a worker dies, only the stack that it held fails.
"""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection, wait

import joblib

from tabtree.runs.execution.jobs import Job, Outcome, execute_together, outcomes_of_lost
from tabtree.runs.execution.workers import Resources, Worker, WorkerDiedError
from tabtree.training.stacking.stack_size import max_runs_per_device

_MAX_CPU_WORKERS = 8  # unless more are asked for: each may take a few GB


def find_devices() -> tuple[str, list[str]]:
    """Returns JAX's back end, and a name for each of its local devices."""
    # Asked of a passing process, since JAX would hold the accelerators' memory from then on.
    code = "import jax; print(jax.default_backend(), jax.local_device_count())"
    probe = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    backend, count = probe.stdout.split()[-2:] if probe.returncode == 0 else ("cpu", "1")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") if backend == "gpu" else None
    return backend, visible.split(",") if visible else [str(n) for n in range(int(count))]


def share_out(backend: str, devices: list[str], n_workers: int | None) -> list[Resources]:
    """Returns each worker's GPUs and cores. A lone one gets all, and a TPU host allows only one.

    Workers that outnumber the GPUs share them, so that one trains while the others compile.
    """
    defaults = {"cpu": min(joblib.cpu_count(), _MAX_CPU_WORKERS), "gpu": len(devices)}
    n_workers = (n_workers or defaults[backend]) if backend in defaults else 1
    if n_workers == 1:
        return [Resources()]
    cores = _cores()
    shares = [
        Resources(cores=tuple(cores[place::n_workers]) if len(cores) >= n_workers else None)
        for place in range(n_workers)
    ]
    if backend == "cpu":
        return shares
    gpus = [",".join(devices[place % len(devices) :: n_workers]) for place in range(n_workers)]
    return [
        share._replace(gpu=gpu, n_sharing=gpus.count(gpu))
        for share, gpu in zip(shares, gpus, strict=True)
    ]


def share_out_idle_cores(n_device_workers: int) -> list[Resources]:
    """Returns workers for the cores that an accelerator's workers, at one each, leave idle."""
    n_workers = min(joblib.cpu_count() - n_device_workers, _MAX_CPU_WORKERS)
    idle = _cores()[n_device_workers:]
    return [
        Resources(cores=tuple(idle[place::n_workers]) or None, cpu_only=True)
        for place in range(n_workers)
    ]


def _cores() -> list[int]:
    # macOS and Windows do not let a process pick its cores, so there the workers share all.
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


class Pool:
    """An executor of local workers, which start when needed and keep their programs until `close`.

    Args:
        n_workers: The number of workers. By default there is one per GPU or core and, beside an
            accelerator, further ones that run CPU-only baselines on the idle cores.
        stack: The most runs to train in one program, or None to follow the device's memory.
        prepare: Called once in each worker, before its first job.
    """

    def __init__(
        self, n_workers: int | None, stack: int | None, prepare: Callable[[], None]
    ) -> None:
        self._n_workers, self._stack, self._prepare = n_workers, stack, prepare
        self._workers: list[Worker] = []
        self._cpu_workers: list[Worker] = []
        self._max_jobs = 1  # that a worker is handed at once

    def __call__(self, batches: list[list[Job]]) -> Iterator[Outcome]:
        """Does batches of jobs, and yields their outcomes as they end."""
        if not self._workers:
            self._make_workers()
        for_cpu = [batch for batch in batches if self._cpu_workers and batch[0].is_cpu_only]
        others = [batch for batch in batches if not (self._cpu_workers and batch[0].is_cpu_only)]
        queues = dict.fromkeys(self._workers, _Queue(others, self._max_jobs, len(self._workers)))
        queues |= dict.fromkeys(self._cpu_workers, _Queue(for_cpu, 1, 1))
        busy: dict[Connection, tuple[Worker, list[Job]]] = {}

        def hand_out(worker: Worker) -> None:
            if jobs := queues[worker].take(worker):
                busy[worker.start(partial(execute_together, jobs, self._stack))] = worker, jobs

        for worker in queues:
            hand_out(worker)
        while busy:
            ready = wait(list(busy))
            for pipe in [pipe for pipe in busy if pipe in ready]:
                worker, jobs = busy.pop(pipe)
                try:
                    outcomes = worker.collect()
                except WorkerDiedError as error:
                    outcomes = outcomes_of_lost(jobs, str(error))
                hand_out(worker)
                yield from outcomes

    def close(self) -> None:
        """Stops the workers."""
        for worker in self._workers + self._cpu_workers:
            worker.stop()

    def _make_workers(self) -> None:
        backend, devices = find_devices()
        shares = share_out(backend, devices, self._n_workers)
        self._workers = [Worker(resources, self._prepare) for resources in shares]
        if backend != "cpu" and self._n_workers is None:
            idle = share_out_idle_cores(len(shares))
            self._cpu_workers = [Worker(resources, self._prepare) for resources in idle]
        n_devices = max(len(devices) // len(shares), 1) if backend == "gpu" else len(devices)
        self._max_jobs = self._stack or n_devices * max_runs_per_device(backend)


class _Queue:
    """Keeps a worker to one batch while any is untouched, and then has it help with the longest."""

    def __init__(self, batches: list[list[Job]], max_jobs: int, n_workers: int) -> None:
        self._batches = [list(batch) for batch in batches]
        self._untouched = iter(self._batches)
        self._current: dict[Worker, list[Job]] = {}
        self._max_jobs = min(max_jobs, math.ceil(sum(map(len, batches)) / n_workers))

    def take(self, worker: Worker) -> list[Job]:
        batch = self._current.get(worker) or next(self._untouched, None)
        batch = self._current[worker] = batch or max(self._batches, key=len, default=[])
        count = self._max_jobs if batch and batch[0].can_stack else 1
        jobs = batch[:count]
        del batch[:count]
        return jobs
