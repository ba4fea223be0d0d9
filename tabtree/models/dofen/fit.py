"""DOFEN under the model contract."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.data.encoding.layout import Layout, Task
from tabtree.layers.features import numeric_features
from tabtree.layers.initialisers import initialise
from tabtree.models.contract import Fitted
from tabtree.models.dofen.catboost_trees import catboost_trees
from tabtree.models.dofen.config import Config
from tabtree.models.dofen.network import DOFEN
from tabtree.models.dofen.placement import place_thresholds
from tabtree.training.limits import require_fits
from tabtree.training.loop import train
from tabtree.training.losses import to_outputs, weighted_loss
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


@dataclass(frozen=True)
class ForestLoss(Objective):
    """Every forest has its own loss; the prediction is the mean of their logits."""

    network: DOFEN
    task: Task
    layout: Layout

    @classmethod
    def of(cls, config: Config, task: Task, layout: Layout) -> "ForestLoss":
        options = {field.name for field in dataclasses.fields(DOFEN)}
        chosen = {name: value for name, value in vars(config).items() if name in options}
        network = DOFEN(layout.n_numeric, task.n_outputs, layout.cardinalities, **chosen)
        return cls(network, task, layout)

    def columns(self, inputs: Any) -> tuple[jax.Array, jax.Array | None]:
        return numeric_features(inputs, self.layout), inputs.get("categorical")

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        one_forest = partial(weighted_loss, self.task, targets=batch.targets, weights=batch.weights)
        rngs = dict(zip(("forests", "dropout"), jax.random.split(key), strict=True))
        apply: Any = partial(self.network.apply, method="training_loss", rngs=rngs)
        return apply(variables, *self.columns(batch.inputs), one_forest), {}

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits: Any = self.network.apply(variables, *self.columns(inputs))
        return to_outputs(self.task, logits)


def initial_variables(network: DOFEN, seed: int) -> Variables:
    numeric = np.zeros((1, network.n_numeric), np.float32)
    return initialise(network, seed, numeric, np.zeros((1, len(network.cardinalities)), np.int32))


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    objective = ForestLoss.of(config, problem.task, problem.layout)
    _refuse_oversized(config, problem)
    variables = initial_variables(objective.network, seed)
    if config.column_choice == "catboost":
        variables["structure"]["trees"] = catboost_trees(problem, config.m, config.depth, seed)
    if config.own_thresholds:
        weighted = config.column_choice == "importance"
        variables["structure"] = place_thresholds(variables["structure"], problem, weighted, seed)
    return train(objective, variables, problem, config, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective = ForestLoss.of(fitted.config, fitted.task, fitted.layout)
    return objective.predict(fitted.variables, inputs)


def _refuse_oversized(config: Config, problem: Problem) -> None:
    layout, width = problem.layout, config.hidden_size
    n_trees = config.n_trees or config.m * layout.n_columns
    per_column = 0 if config.own_thresholds else config.m * config.depth
    size = "'n_trees'" if config.n_trees else "'m'"
    n_square_layers = layout.n_columns * (config.condition_layers - 1) + len(layout.cardinalities)
    parameters = (
        n_trees * (width + config.weight_layers * config.depth**2)
        + per_column * (per_column * n_square_layers + sum(layout.cardinalities))
        + config.output_layers * width**2
    )
    require_fits(parameters, "DOFEN's parameters", f"Lower {size}, 'depth' or 'hidden_size'.")
    rows = max(min(config.batch_size, len(problem.train.targets)), 256)
    require_fits(
        n_trees * config.depth * rows,
        "A batch's conditions",
        f"Lower {size}, 'depth' or 'batch_size'.",
    )
    n_forests = max(config.n_forests, config.n_train_forests or 0)
    per_forest = max(n_trees, rows * problem.task.n_outputs)
    require_fits(n_forests * per_forest, "The forests", "Use fewer forests.")
