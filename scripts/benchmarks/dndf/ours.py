"""Our side of the benchmark of dNDF."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np

from benchmarks.steps import training_step
from tabtree.data.encoding.layout import Layout
from tabtree.models import dndf
from tabtree.models.dndf.fit import build_network, initial_variables, make_objective
from tabtree.training.batches import with_loss_weights
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Rows
from tabtree.training.steps import Program, start_epoch
from tabtree.training.tasks import Classification


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the work to time."""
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
        weighted = with_loss_weights(rows)
        arguments = jax.device_put((weighted, variables, objective.start_epoch_rows(weighted), 1))
        program = Program(objective, Optimiser.of(config))
        return lambda: jax.block_until_ready(start_epoch(program, *arguments))
    objective = dataclasses.replace(objective, leaf_iterations=0)  # type: ignore[call-arg]
    return training_step(objective, variables, rows, config)
