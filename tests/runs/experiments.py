"""Small experiment files, written into the working directory and run in this process."""

from pathlib import Path

import cloudpickle

from tabtree.runs.execution.jobs import execute
from tabtree.runs.tables.reproduce import Reproduction, Request

HEAD = """
import os
from tabtree.runs.experiment import *
CART = {"model_name": "cart", "data.name": "sklearn/breast_cancer"}
SPLITS = grid({"data.split": range(3)})
def broken(run): return 1 / 0
def fatal(run): os._exit(7)
def n_rows(run): return {"n_rows": len(run.train.targets)}
"""


def in_this_process(batches):
    """Each job is pickled, as on its way to a worker."""
    return (execute(cloudpickle.loads(cloudpickle.dumps(job))) for jobs in batches for job in jobs)


def write_experiment(cells, options="", head=HEAD):
    body = f"return Experiment([Table('Scores', [{cells}], {options})], ['Fewer rows.'])"
    Path("mine.py").write_text(f"{head}\ndef get_experiment(budget): {body}")


def planned(folder="out", **request):
    return Reproduction.of(Request("mine.py", **request), Path(folder))
