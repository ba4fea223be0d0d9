"""Spreading jobs over processes on this machine: one per GPU, or each with its own cores.

A worker lives for many jobs, which keeps its data and compiled programs. If it dies, only the job
that it held fails. This file imports no JAX, so that a worker can pick its GPU first.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle

if TYPE_CHECKING:
    from tabtree.runs.reproduction.jobs import Job, Outcome

_MOST_CPU_WORKERS = 8  # unless more are asked for: each may take a few GB


class Seat(NamedTuple):
    """What one worker may use. None is all."""

    gpu: str | None = None
    cores: tuple[int, ...] | None = None


def find_seats(n_workers: int | None) -> list[Seat]:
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
) -> list[Seat]:
    """A lone worker gets everything, and trains data-parallel. A TPU host allows only one."""
    if backend == "cpu":
        n_workers = n_workers or max(1, min(len(cores), _MOST_CPU_WORKERS))
    else:
        n_workers = min(n_workers or len(devices), len(devices) if backend == "gpu" else 1)
    if n_workers == 1:
        return [Seat()]
    return [
        Seat(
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
    untouched, busy = iter(batches), {}
    workers = [_Worker(seat, prepare) for seat in find_seats(n_workers)]

    def hand_out(worker: _Worker) -> None:
        worker.batch = worker.batch or next(untouched, None) or max(batches, key=len)
        if worker.batch:
            busy[worker.start(worker.batch.pop(0))] = worker

    try:
        for worker in workers:
            hand_out(worker)
        while busy:
            for pipe in wait(list(busy)):
                worker = busy.pop(pipe)  # type: ignore[call-overload]
                outcome = worker.collect()
                hand_out(worker)
                yield outcome
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, seat: Seat, prepare: Callable[[], None]) -> None:
        self.batch: list[Job] = []
        self._arguments = seat, prepare
        self._process: Any = None

    def start(self, job: Job) -> Connection:
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, *self._arguments))
            self._process.start()
            theirs.close()
        self._job = job
        self._pipe.send_bytes(cloudpickle.dumps(job))  # a measure is a function of a user's file
        return self._pipe

    def collect(self) -> Outcome:
        from tabtree.runs.reproduction.jobs import Outcome

        try:
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            cause = f"Its process ended with the code {self._process.exitcode}"
            return Outcome(self._job.folder, f"{cause}; -9 often means too little memory.")

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()  # every file is written atomically
            self._process.join()
            self._pipe.close()


def _serve(pipe: Connection, seat: Seat, prepare: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command stops its workers itself
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if seat.gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = seat.gpu
    if seat.cores is not None:
        os.sched_setaffinity(0, seat.cores)
    os.dup2(2, 1)  # standard output is for the table
    prepare()

    from tabtree.runs.reproduction.jobs import execute

    while True:
        pipe.send(execute(cloudpickle.loads(pipe.recv_bytes())))


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
