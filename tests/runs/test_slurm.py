"""The real submitit, against stand-ins for Slurm's commands."""

import os
import re
import sys
from functools import partial

import pytest

from tabtree.cli import process
from tabtree.errors import InputError
from tabtree.runs.execution import slurm
from tabtree.runs.tables.reproduce import Reproduction, Request
from tests.helpers import ROOT

pytest.importorskip("submitit")

EXPERIMENT = """
from tabtree.runs.experiment import Cell, Experiment, Table
def get_experiment(budget):
    cart = {"model_name": "cart", "data.name": "my_data.load"}
    cells = [Cell("iris", f"depth {n}", cart | {"model.max_depth": n}) for n in (1, 3)]
    return Experiment([Table("Scores", cells, figure=False)])
"""
DATA = """
from sklearn.datasets import load_iris
def load(): return load_iris(return_X_y=True)
"""
COMMANDS = {
    # Of an array, the first task is lost without a trace, and the second runs.
    "sbatch": """
        export SLURM_JOB_ID=7 SLURM_NTASKS=1 SLURM_PROCID=0 SLURM_LOCALID=0
        export SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=1
        (bash "$1"; touch "$(dirname "$0")/ended") > /dev/null 2>&1 &
        echo Submitted batch job 7
    """,
    "srun": f'while [ "$1" != {sys.executable} ]; do shift; done; exec "$@"',
    "squeue": '[ -e "$(dirname "$0")/ended" ] || echo 7_1',
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, body in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(slurm, "_POLL_SECONDS", 0.2)
    monkeypatch.setattr(slurm, "_QUEUE_SECONDS", 0)
    return tmp_path


def test_a_lost_task_is_reported_and_the_other_counts_on_the_users_data(cluster, monkeypatch):
    (cluster / "lab").mkdir()
    (cluster / "lab/my_data.py").write_text(DATA)
    monkeypatch.syspath_prepend(cluster / "lab")  # and not in the environment
    (cluster / "mine.py").write_text(EXPERIMENT)
    executor = slurm.connect(cluster / "out/slurm", {"partition": "small"})
    table, n_failures, _ = Reproduction.of(Request(str(cluster / "mine.py")), cluster / "out").run(
        partial(slurm.on_slurm, executor=executor, prepare=process.prepare_worker)
    )
    assert n_failures == 1
    assert "The Slurm task 7_0 ended early" in table
    assert re.search(r"\| iris \| failed +\| [01]\.\d{3} ", table)
    assert "#SBATCH --partition=small" in (cluster / "out/slurm/7_submission.sh").read_text()


def test_no_task_counts_as_lost_while_the_queue_does_not_answer(cluster):
    (cluster / "squeue").write_text("#!/bin/sh\necho 7_0")
    assert slurm._not_queued({"7_0", "7_1"}) == {"7_1"}
    (cluster / "squeue").write_text("#!/bin/sh\nexit 1")
    assert not slurm._not_queued({"7_0", "7_1"})


def test_mistakes_are_named(cluster, monkeypatch):
    with pytest.raises(InputError, match=r"(?s)--slurm option is wrong.*partitoin"):
        slurm.connect(cluster, {"partitoin": "gpu"})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="no `sbatch` here"):
        slurm.connect(cluster, {})
