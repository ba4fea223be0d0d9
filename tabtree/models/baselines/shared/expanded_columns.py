"""What the blend's boosted trees, extra trees and linear model share.

They read a table as Grove does, with its categories and missing values as numeric columns, and they
predict in JAX, so that a bag of them runs as one program and exports to ONNX.
"""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.settings import Natural, settings
from tabtree.core.expansion import learn_expansion, plan_expansion
from tabtree.data.encoding.category_statistics import CategoryStatistics
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.data.encoding.layout import Arrays, Layout, Scaling, TaskKind
from tabtree.layers.features import numeric_features
from tabtree.models.baselines.shared.outputs import as_dense
from tabtree.training.batches import with_loss_weights
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import Task


@settings
class ExpandedConfig(ModelConfig):
    """Holds the settings of a model that reads categories as flags, frequencies and mean targets.

    Attributes:
        category_pairs: The greatest number of pairs of categorical columns whose combinations get
            a mean target. Only pairs that say more than their two columns do are taken.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = TrainConfig.tasks
    expand_columns: ClassVar[bool] = True  # so the encoder flags missing values

    scaling: Scaling = "ranks"
    category_pairs: Natural = 24


class Plan(NamedTuple):
    """Holds what a bag decides once, so that its models agree in shape and share compilations.

    Attributes:
        expansion: The columns that are made from categories. Sparse rows and images have None.
        n_rows: The number of rows that each model's training and validation rows are padded to.
    """

    expansion: CategoryStatistics | None
    n_rows: int


def shared_by_bag(config: ExpandedConfig, problem: Problem, seed: int) -> dict[str, Plan]:
    """Returns the further keyword that `fit` gets for every model of a bag."""
    expansion = None
    if "numeric" in problem.train.inputs:
        expansion = plan_expansion(problem, config.category_pairs, seed)
    n_validation_rows = len(problem.validation.targets) if problem.validation else 0
    return {"plan": Plan(expansion, len(problem.train.targets) + n_validation_rows)}


def expand(problem: Problem, plan: Plan, seed: int) -> tuple[Problem, Variables]:
    """Returns the problem with matrices as inputs, and the variables that `features_of` needs."""
    variables = {}
    if plan.expansion is not None:
        problem, statistics = learn_expansion(problem, plan.expansion, seed)
        variables["expansion"] = statistics.arrays()

    def with_matrix(rows: Rows) -> Rows:
        inputs = rows.inputs
        matrix = inputs["numeric"] if variables else as_dense(as_matrix(inputs, problem.layout))
        return rows._replace(inputs=np.asarray(matrix, np.float32))

    validation = problem.validation and with_matrix(problem.validation)
    train = with_matrix(problem.train)
    return dataclasses.replace(problem, train=train, validation=validation), variables


def features_of(variables: Variables, inputs: Arrays, layout: Layout) -> jax.Array:
    """Returns the matrix [rows, features] that a model reads of encoded rows."""
    if "expansion" not in variables:
        return numeric_features(inputs, layout)
    return jnp.asarray(
        CategoryStatistics.from_arrays(variables["expansion"]).apply(inputs)["numeric"]
    )


def joined_rows(problem: Problem, plan: Plan) -> tuple[Rows, slice]:
    """Returns the training rows, the validation rows and padding as one, and the second's place.

    Only the training rows have a weight. The weights are shaped like the targets.
    """
    features, targets, weights = with_loss_weights(problem.train)
    n_train = len(features)
    if problem.validation is not None:
        features = np.concatenate([features, problem.validation.inputs])
    n_rows = max(plan.n_rows, len(features))
    rows = jax.tree.map(lambda array: padded(array, n_rows), Rows(features, targets, weights))
    return rows, slice(n_train, len(features))


def constant_scores(problem: Problem) -> np.ndarray:
    """Returns the scores [scores] of the best model that looks at no column."""
    task = problem.task
    constant = task.constant(problem.train.targets, problem.train.weights)
    logits = task.to_logits(constant.clip(1e-6, 1 - 1e-6) if task.gives_probabilities else constant)
    return (logits[1:] - logits[:1] if _has_two_classes(task) else logits).astype(np.float32)


def logits_of(task: Task, scores: jax.Array) -> jax.Array:
    """Returns [rows, outputs] from [rows, scores]. Two classes have one score: their log-odds."""
    return scores * np.array([0, 1], np.float32) if _has_two_classes(task) else scores


def read(table: jax.Array, places: jax.Array) -> jax.Array:
    """Returns `table[places]` for places known to lie within it, which spares the checks."""
    return table.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """Returns the array with zeros after it, up to this length of its first axis."""
    return np.pad(array, [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1))


def _has_two_classes(task: Task) -> bool:
    return task.kind == "classification" and task.n_outputs == 2
