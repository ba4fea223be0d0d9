from collections.abc import Callable

import numpy as np

from benchmarks.sbn.teacher import teacher
from benchmarks.steps import training_step
from tabtree.data.encoding.layout import Layout, Task
from tabtree.models import sbn
from tabtree.models.sbn.fit import BranchLoss
from tabtree.training.problem import Rows


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    start, config = sbn.from_ensemble(teacher(data)), sbn.Config(batch_size=256)
    n_classes, n_branches = start.w2.shape
    task, layout = Task("classification", n_classes), Layout(data["features"].shape[1])
    objective = BranchLoss.of(config, task, layout, n_branches)
    rows = Rows({"numeric": data["features"]}, data["classes"])
    return training_step(objective, objective.initial_variables(start), rows, config)
