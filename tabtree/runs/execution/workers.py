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
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

import cloudpickle

_MEMORY_SHARE = "XLA_PYTHON_CLIENT_MEM_FRACTION"  # of a GPU, which a process takes at its start
_JAX_MEMORY_SHARE = 0.75  # its default


class Resources(NamedTuple):
    """Says what one worker may use.

    Attributes:
        gpu: Its value of CUDA_VISIBLE_DEVICES, or None for every GPU.
        cores: The numbers of its cores, or None for all.
        cpu_only: Whether it keeps off the accelerators, and so takes none of their memory.
        n_sharing: The number of workers on its GPU, which take equal parts of the memory.
    """

    gpu: str | None = None
    cores: tuple[int, ...] | None = None
    cpu_only: bool = False
    n_sharing: int = 1


class WorkerDiedError(Exception):
    """A worker's process ended before it gave a result."""


class Worker:
    """Does work in a process of its own.

    Args:
        resources: What the process may use.
        prepare: Called once in the process, before its first piece of work.
    """

    def __init__(self, resources: Resources, prepare: Callable[[], None]) -> None:
        self._arguments = resources, prepare
        self._process: BaseProcess | None = None

    @property
    def is_alive(self) -> bool:
        """Whether its process is running."""
        return self._process is not None and self._process.is_alive()

    def start(self, work: Callable[[], Any]) -> Connection:
        """Starts `work`, which must not raise. Returns a pipe that is readable once it ends."""
        if not self.is_alive:
            self.stop()
            context = multiprocessing.get_context("spawn")
            self._pipe, child_pipe = context.Pipe()
            self._process = context.Process(target=_serve, args=(child_pipe, *self._arguments))
            self._process.start()
            child_pipe.close()
        self._pipe.send_bytes(cloudpickle.dumps(work))  # it may hold a function of a user's file
        return self._pipe

    def collect(self) -> Any:
        """Waits for the work's result, or raises `WorkerDiedError`."""
        assert self._process is not None
        try:
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode or 0
            cause = f" ({signal.strsignal(-code)})" if code < 0 else ""
            if code == -9:
                cause += ", which often means too little memory"
            raise WorkerDiedError(f"Its process ended with the code {code}{cause}.") from None
        if isinstance(result, WorkerDiedError):
            self.stop()
            raise result
        return result

    def stop(self) -> None:
        """Kills the process. A later `start` makes a new one."""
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
        if resources.n_sharing > 1:
            for_all = float(os.environ.get(_MEMORY_SHARE, _JAX_MEMORY_SHARE))
            os.environ[_MEMORY_SHARE] = str(for_all / resources.n_sharing)
        if resources.cpu_only:
            os.environ["JAX_PLATFORMS"] = "cpu"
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
