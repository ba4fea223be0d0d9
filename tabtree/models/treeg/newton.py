"""A round of boosting: one Newton step, on the device. A forest's starts from the base."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.grower import Grower
from tabtree.models.treeg.growth import Tree
from tabtree.models.treeg.layout.packing import pack
from tabtree.models.treeg.split_function import route
from tabtree.training.batches import with_loss_weights
from tabtree.training.problem import Problem
from tabtree.training.tasks import Task


def is_logistic(config: Config, task: Task) -> bool:
    return task.gives_probabilities and not config.averages


def has_several_targets(task: Task) -> bool:
    return task.kind in ("multilabel", "multioutput")


def first_outputs(config: Config, task: Task) -> range:
    """For each tree of a round, the first output that it serves. Two classes need one logit."""
    if has_several_targets(task):  # each has its own gaps, and so its own trees
        return range(task.n_outputs)
    if not is_logistic(config, task):
        return range(1)  # one tree serves them all
    return range(1 if task.n_outputs == 2 else 0, task.n_outputs)


class Round(NamedTuple):
    trees: list[Tree]
    scores: list[np.ndarray]  # after them


class Rounds:
    """Scores are [rows, outputs], for the training rows and, if there are any, validation rows."""

    def __init__(self, config: Config, problem: Problem) -> None:
        self._config, self._task = config, problem.task
        parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
        self._lengths = [len(rows.targets) for rows in parts]
        self._packed = [pack(rows.inputs, config) for rows in parts]
        self._grower = Grower(config, self._packed[0], self._lengths[0])
        _, targets, weights = with_loss_weights(problem.train)
        self._host_weights = np.asarray(weights).reshape(len(targets), -1)  # [rows, targets]
        targets, counted = self._task.as_columns(targets), np.float64(self._host_weights)
        self.base = (targets * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1e-12)
        if is_logistic(config, self._task):
            self.base = self._task.to_logits(np.clip(self.base, 1e-12, 1 - 1e-7))
        self._targets, self._weights = self._sent(targets), self._sent(self._host_weights)

    def first_scores(self) -> list[np.ndarray]:
        return [np.tile(np.float32(self.base), (length, 1)) for length in self._lengths]

    def start_from(self, scores: list[np.ndarray]) -> None:
        self._scores = [self._sent(own, part) for part, own in enumerate(scores)]

    def next(self, generator: np.random.Generator) -> Round:
        """The host waits once for each tree."""
        config, weights = self._config, self._weights
        if config.ensemble == "bagged":
            counted = np.flatnonzero(self._host_weights.any(axis=1))
            drawn = np.bincount(generator.choice(counted, len(counted)), minlength=self._lengths[0])
            weights = self._sent(self._host_weights * drawn[:, None])
        # Least squares on one-hot classes is the Gini criterion, and its leaves are class shares.
        rate, l2 = (1.0, 0.0) if config.averages else (config.learning_rate, config.l2)
        before = self.base.astype(np.float32)[None] if config.averages else self._scores[0]
        trees, firsts = [], first_outputs(config, self._task)
        for first in firsts:
            rows = before, self._targets, weights
            statistics = _statistics(self._task, is_logistic(config, self._task), *rows, first)
            tree, leaves, n_searches = self._grower.grow(statistics, l2, generator)
            aggregates = find_aggregates(config.aggregates)
            others = (route(aggregates, packed, tree.splits)[0] for packed in self._packed[1:])
            tree, self._scores = _add(tree, rate, first, [leaves, *others], self._scores)
            wanted = self._scores if first == firsts[-1] else []
            tree, n_searches, scores = jax.device_get((tree, n_searches, wanted))
            self._grower.advance(generator, int(n_searches))
            trees.append(tree)
        return Round(trees, [own[:n] for own, n in zip(scores, self._lengths, strict=True)])

    def _sent(self, by_row: np.ndarray, part: int = 0) -> jax.Array:
        padded = np.zeros((self._packed[part].n_rows, *by_row.shape[1:]), np.float32)
        padded[: len(by_row)] = by_row
        return jax.device_put(padded)


@partial(jax.jit, static_argnums=(0, 1))
def _statistics(
    task: Task,
    is_logistic: bool,
    scores: jax.Array,
    targets: jax.Array,
    weights: jax.Array,
    output: int,
) -> jax.Array:
    """g = outputs − targets, for cross-entropy and ½ squared error alike; h; and a count."""
    outputs = task.outputs(scores) if is_logistic else scores
    weights = weights[:, output if has_several_targets(task) else 0]
    gradients, hessians = outputs - targets, weights
    if is_logistic or has_several_targets(task):
        gradients = gradients[:, output][:, None]
    if is_logistic:
        hessians = weights * jnp.maximum(outputs[:, output] * (1 - outputs[:, output]), 1e-6)
    # Rows of weight zero take no part, not even in a leaf's size.
    return jnp.column_stack([weights[:, None] * gradients, hessians, hessians > 0])


@jax.jit
def _add(
    tree: Tree, rate: float, first: int, leaves: list[jax.Array], scores: list[jax.Array]
) -> tuple[Tree, list[jax.Array]]:
    """The tree, shrunk and with values for all outputs, and the scores with it."""
    values = jnp.zeros((len(tree.values), scores[0].shape[1]), jnp.float32)
    values = jax.lax.dynamic_update_slice_in_dim(values, rate * tree.values, first, axis=1)
    return tree._replace(values=values), [
        s + values[n] for s, n in zip(scores, leaves, strict=True)
    ]
