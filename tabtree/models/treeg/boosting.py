"""One round of gradient boosting: a Newton step, with a tree for each output that needs one.

A row's score is its logits or its standardised prediction. A forest, or a single tree, uses the
same rounds, but fits each tree from the base score by least squares. On one-hot classes that is the
Gini criterion, and its leaves are class shares.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.data.graphs.sets import joined_rows
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.grower import TreeGrower
from tabtree.models.treeg.growth import Tree
from tabtree.models.treeg.layout.packing import pack
from tabtree.training.batches import with_loss_weights
from tabtree.training.problem import Problem
from tabtree.training.tasks import Task


def scores_are_logits(config: Config, task: Task) -> bool:
    """Tells whether scores are logits, and not class shares or regression values."""
    return task.gives_probabilities and not config.averages


def first_outputs(config: Config, task: Task) -> range:
    """Returns, for each tree of a round, the first of the outputs that it predicts."""
    if _has_several_targets(task):  # each has its own missing values, and so its own trees
        return range(task.n_outputs)
    if not scores_are_logits(config, task):
        return range(1)  # one tree predicts them all
    return range(1 if task.n_outputs == 2 else 0, task.n_outputs)  # two classes need one logit


class Booster:
    """Grows round after round, and keeps the scores on the device.

    Scores come as a list of [rows, outputs]: for the training rows, and any validation rows. On the
    device these are one set of rows, so growing a tree also routes the validation rows, and a refit
    on both kinds of row compiles nothing new.

    Attributes:
        base: The score before any tree, [outputs]: the targets' weighted mean, or its logits.
    """

    def __init__(self, config: Config, problem: Problem) -> None:
        """Puts the graphs and the targets on the device."""
        self._config, self._task = config, problem.task
        parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
        self._n_rows = [len(rows.targets) for rows in parts]
        packed = pack(joined_rows([rows.inputs for rows in parts]), config)
        self._grower, self._n_padded = TreeGrower(config, packed, self._n_rows[0]), packed.n_rows

        _, targets, weights = with_loss_weights(problem.train)
        self._host_weights = np.asarray(weights).reshape(len(targets), -1)  # [rows, targets]
        targets, weights = self._task.as_columns(targets), self._host_weights.astype(np.float64)
        self.base = (targets * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
        if scores_are_logits(config, self._task):
            self.base = self._task.to_logits(np.clip(self.base, 1e-12, 1 - 1e-7))
        self._targets, self._weights = self._to_device(targets), self._to_device(self._host_weights)

    def base_scores(self) -> list[np.ndarray]:
        """Returns the scores before the first round."""
        return [np.tile(np.float32(self.base), (n_rows, 1)) for n_rows in self._n_rows]

    def start_from(self, scores: list[np.ndarray]) -> None:
        """Sets the scores that the next round adds to: the base's, or a checkpoint's."""
        self._scores = self._to_device(np.concatenate(scores))

    def next_round(self, generator: np.random.Generator) -> tuple[list[Tree], list[np.ndarray]]:
        """Returns the round's trees, and the scores after them. The host waits once a tree."""
        config, task = self._config, self._task
        weights = self._bootstrap(generator) if config.ensemble == "bagged" else self._weights
        if config.averages:
            learning_rate, l2, before = 1.0, 0.0, jnp.asarray(self.base[None], jnp.float32)
        else:
            learning_rate, l2, before = config.learning_rate, config.l2, self._scores
        are_logits = scores_are_logits(config, task)

        trees, outputs = [], first_outputs(config, task)
        for output in outputs:
            statistics = _statistics(task, are_logits, before, self._targets, weights, output)
            tree, leaves, n_searches = self._grower.grow(statistics, l2, generator)
            tree, self._scores = _add_tree(tree, learning_rate, output, leaves, self._scores)
            final_scores = self._scores if output == outputs[-1] else None
            tree, n_searches, scores = jax.device_get((tree, n_searches, final_scores))
            self._grower.draw_searches(generator, int(n_searches))  # as its copy did in `grow`
            trees.append(tree)
        return trees, np.split(scores, np.cumsum(self._n_rows))[:-1]

    def _bootstrap(self, generator: np.random.Generator) -> jax.Array:
        """Returns the rows' weights, times how often a bootstrap sample draws each."""
        rows = np.flatnonzero(self._host_weights.any(axis=1))
        counts = np.bincount(generator.choice(rows, len(rows)), minlength=self._n_rows[0])
        return self._to_device(self._host_weights * counts[:, None])

    def _to_device(self, by_row: np.ndarray) -> jax.Array:
        padded = np.zeros((self._n_padded, *by_row.shape[1:]), np.float32)
        padded[: len(by_row)] = by_row
        return jax.device_put(padded)


def _has_several_targets(task: Task) -> bool:
    return task.kind in ("multilabel", "multioutput")


@partial(jax.jit, static_argnums=(0, 1))
def _statistics(
    task: Task,
    are_logits: bool,
    scores: jax.Array,
    targets: jax.Array,
    weights: jax.Array,
    output: int,
) -> jax.Array:
    """Returns each row's gradients, Hessian and count, for the tree of one output.

    The gradient is outputs − targets, for cross-entropy and ½ squared error alike.
    """
    outputs = task.outputs(scores) if are_logits else scores
    weights = weights[:, output if _has_several_targets(task) else 0]
    gradients, hessians = outputs - targets, weights
    if are_logits or _has_several_targets(task):
        gradients = gradients[:, output][:, None]
    if are_logits:
        hessians = weights * jnp.maximum(outputs[:, output] * (1 - outputs[:, output]), 1e-6)
    # Rows of weight zero take no part, not even in a leaf's size.
    return jnp.column_stack([weights[:, None] * gradients, hessians, hessians > 0])


@jax.jit
def _add_tree(
    tree: Tree, learning_rate: float, output: int, leaves: jax.Array, scores: jax.Array
) -> tuple[Tree, jax.Array]:
    """Returns the tree, shrunk and with a column for every output, and the scores with it."""
    values = jnp.zeros((len(tree.values), scores.shape[1]), jnp.float32)
    values = jax.lax.dynamic_update_slice_in_dim(values, learning_rate * tree.values, output, 1)
    return tree._replace(values=values), scores + values[leaves]
