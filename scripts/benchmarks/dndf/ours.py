from collections.abc import Callable

import jax
import numpy as np

from benchmarks.steps import training_step
from tabtree.data.encoding.layout import Layout, Task
from tabtree.models import dndf
from tabtree.models.dndf.fit import TreeLoss
from tabtree.training.problem import Rows


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    config = dndf.Config(
        n_trees=70,
        depth=10,
        n_tree_features=8,
        batch_size=500,
        trees_per_step="one" if case == "one_tree_step" else "all",
    )
    objective = TreeLoss.of(config, Task("classification", 26), Layout(16))
    variables = objective.initial_variables(seed=0, epochs=1)
    rows = Rows({"numeric": data["features"]}, data["classes"])
    if case == "leaf_update":
        return lambda: jax.block_until_ready(objective.before_epoch(variables, rows, 1))
    return training_step(objective, variables, rows, config)
