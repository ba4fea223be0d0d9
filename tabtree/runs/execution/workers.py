"""A process that does one piece of work after another, and that can be stopped at any moment.

It keeps its data and compiled programs between pieces. This file imports no JAX, so that a worker
can pick its GPU first.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle


class Resources(NamedTuple):
    """What one worker may use. None is all."""

    gpu: str | None = None
    cores: tuple[int, ...] | None = None


class WorkerDiedError(Exception):
    pass


class Worker:
    def __init__(self, resources: Resources, prepare: Callable[[], None]) -> None:
        self._arguments = resources, prepare
        self._process: Any = None

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def start(self, work: Callable[[], Any]) -> Connection:
        """`work` must not raise. The pipe becomes readable when there is something to collect."""
        if not self.is_alive:
            self.stop()
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, *self._arguments))
            self._process.start()
            theirs.close()
        self._pipe.send_bytes(cloudpickle.dumps(work))  # it may hold a function of a user's file
        return self._pipe

    def collect(self) -> Any:
        try:
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode
            cause = f" ({signal.strsignal(-code)})" if code < 0 else ""
            cause += ", which often means too little memory" * (code == -9)
            raise WorkerDiedError(f"Its process ended with the code {code}{cause}.") from None
        if isinstance(result, WorkerDiedError):
            self.stop()
            raise result
        return result

    def stop(self) -> None:
        """A later `start` makes a new process."""
        if self._process is not None:
            self._process.kill()  # every file is written atomically
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Connection, resources: Resources, prepare: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command stops its workers itself
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # standard output is for the table
    try:
        if resources.gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = resources.gpu
        if resources.cores is not None:
            os.sched_setaffinity(0, resources.cores)
        prepare()
        while True:
            pipe.send(cloudpickle.loads(pipe.recv_bytes())())
    except Exception as error:
        with contextlib.suppress(EOFError, OSError):  # the command may be gone
            pipe.send(WorkerDiedError(f"Its process failed: {type(error).__name__}: {error}"))
            while True:  # until it is stopped, so that its pipe breaks under nobody
                pipe.recv_bytes()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
