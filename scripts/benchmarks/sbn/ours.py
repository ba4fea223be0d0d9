"""Our side of the benchmark of SBN."""

from collections.abc import Callable

import numpy as np

from benchmarks.sbn.teacher import teacher
from benchmarks.steps import training_step
from tabtree.data.encoding.layout import Layout
from tabtree.models import sbn
from tabtree.models.sbn.fast import TWINS
from tabtree.models.sbn.fit import BranchLoss, build_network, initial_variables
from tabtree.training.problem import Rows
from tabtree.training.tasks import Classification


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the work to time."""
    start, config = sbn.from_ensemble(teacher(data)), sbn.Config(batch_size=256)
    n_classes, n_branches = start.w2.shape
    task, layout = Classification(n_classes), Layout(data["features"].shape[1])
    network = build_network(config, task, layout, n_branches)
    objective = BranchLoss(TWINS.choose(network), task, layout)
    rows = Rows({"numeric": data["features"]}, data["classes"])
    return training_step(objective, initial_variables(network, start, 0), rows, config)
