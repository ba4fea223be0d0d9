from collections.abc import Callable

import jax
import numpy as np

from benchmarks.steps import training_step
from tabtree.data.encoding.layout import Layout
from tabtree.models import dndf
from tabtree.models.dndf.fit import build_network, initial_variables, make_objective
from tabtree.training.problem import Rows
from tabtree.training.tasks import Classification


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    config = dndf.Config(
        n_trees=70,
        depth=10,
        n_tree_features=8,
        batch_size=500,
        trees_per_step="one" if case == "one_tree_step" else "all",
    )
    task, layout = Classification(26), Layout(16)
    objective = make_objective(config, task, layout)
    variables = initial_variables(build_network(config, task, layout), layout, seed=0, epochs=1)
    rows = Rows({"numeric": data["features"]}, data["classes"])
    if case == "leaf_update":
        return lambda: jax.block_until_ready(objective.before_epoch(variables, rows, 1))
    return training_step(objective, variables, rows, config)
