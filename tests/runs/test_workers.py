import importlib
import os
from functools import partial

import pytest

from tabtree.runs.execution.workers import Resources, Worker, WorkerDiedError


def test_a_worker_keeps_its_process_and_gets_a_new_one_after_a_death():
    worker = Worker(Resources(), prepare=os.getcwd)

    def do(work):
        worker.start(work)
        return worker.collect()

    try:
        first = do(os.getpid)
        assert do(os.getpid) == first != os.getpid()
        with pytest.raises(WorkerDiedError, match="ended with the code 7"):
            do(partial(os._exit, 7))
        assert do(os.getpid) != first
    finally:
        worker.stop()
    assert not worker.is_alive


def test_an_error_in_unpacking_the_work_is_shown():
    class Moved:
        def __reduce__(self):
            return importlib.import_module, ("a_module_that_was_moved",)

    worker = Worker(Resources(), prepare=os.getcwd)
    worker.start(Moved())
    with pytest.raises(WorkerDiedError, match=r"ModuleNotFoundError.*a_module_that_was_moved"):
        worker.collect()
    assert not worker.is_alive


@pytest.mark.parametrize(("for_all", "for_each"), [(None, 0.25), ("0.9", 0.3)])
def test_workers_on_one_gpu_divide_its_memory(monkeypatch, for_all, for_each):
    name = "XLA_PYTHON_CLIENT_MEM_FRACTION"
    monkeypatch.delenv(name, raising=False)
    if for_all:
        monkeypatch.setenv(name, for_all)
    worker = Worker(Resources("0", n_sharing=3), prepare=os.getcwd)
    worker.start(partial(os.getenv, name))
    try:
        assert float(worker.collect()) == pytest.approx(for_each)
    finally:
        worker.stop()
