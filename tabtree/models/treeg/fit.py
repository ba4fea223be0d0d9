"""Fitting boosted TREE-G trees or a forest of them, and predicting with them: the model contract.

The variables are `base` [outputs], `splits` (the fields of `Split`, each [trees, max_leaves − 1])
and `values` [trees, nodes, outputs], already shrunk or divided by the number of trees. A row's
score is the base plus the values of its leaves. `n_rounds` counts the rounds that were kept.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from tabtree.core.contract import Fitted
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.layers.precision import in_float32
from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.boosting import Booster, first_outputs, scores_are_logits
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.growth import Tree, unused_splits
from tabtree.models.treeg.layout.packing import pack
from tabtree.models.treeg.split_function import Split, route
from tabtree.training.problem import Problem, Variables
from tabtree.training.stopping import BestScore, require_validation, validation_record
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


class _State(NamedTuple):
    """What a checkpoint holds after each round."""

    trees: Tree  # stacked
    scores: list[np.ndarray]  # on the training rows, and any validation rows
    best: BestScore = BestScore()
    round: int = 0
    finished: bool = False


@in_float32()
def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Grows the trees, round after round.

    Args:
        config: The settings.
        problem: The task, and the encoded graphs or vertices for training and validation.
        seed: Decides each round's random draws.
        tracker: Gets a record after each round.

    Returns:
        "base", "splits", "values" and "n_rounds": of all rounds, or of those up to the best one.
    """
    if config.keeps_best:
        require_validation(problem, "Keeping the best round ('patience' or 'restore_best')")
    task, booster = problem.task, Booster(config, problem)
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    base, n_rounds = booster.base, 1 if config.single_tree else config.n_rounds
    start = _State(_no_trees(config.max_leaves, len(base)), booster.base_scores())
    state = tracker.begin(start, n_rounds, "round")
    booster.start_from(state.scores)

    while not (state.finished or tracker.wants_to_stop):
        number = state.round + 1
        new_trees, scores = booster.next_round(np.random.default_rng([seed, number]))
        trees = jax.tree.map(lambda old, *new: np.concatenate([old, new]), state.trees, *new_trees)
        metrics = []
        for rows, total in zip(parts, scores, strict=True):
            so_far = base + (total - base) / number if config.averages else total
            metrics.append(problem.score(_outputs(config, task, so_far), rows))
        record, best = {"round": number, "train_loss": metrics[0]["loss"]}, state.best
        if problem.validation is not None:
            best = best.after(number, metrics[1], config)
            record |= validation_record(metrics[1])
        finished = number == n_rounds or best.is_out_of_patience(number, config)
        state = _State(trees, scores, best, number, finished)
        tracker.record(record, state, last=finished)

    n_kept_rounds = state.best.step if config.keeps_best else state.round
    n_trees = n_kept_rounds * len(first_outputs(config, task))
    splits, values = jax.tree.map(lambda array: array[:n_trees], state.trees)
    if config.averages:
        values = values / np.float32(n_kept_rounds)
    return {
        "base": base,
        "splits": splits._asdict(),
        "values": values,
        "n_rounds": np.array(n_kept_rounds, np.int32),
    }


def config_for_refit(config: Config, variables: Variables) -> Config:
    """Returns the settings that grow as many rounds as were kept, with no validation rows."""
    n_rounds = int(variables["n_rounds"])
    return dataclasses.replace(config, n_rounds=n_rounds, patience=None, restore_best=False)


@in_float32()
def predict(fitted: Fitted[Config], inputs: GraphSet | Vertices) -> np.ndarray:
    """Predicts encoded graphs or vertices.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: The graphs, or some vertices of one.

    Returns:
        Probabilities or standardised regression values, [rows, outputs].
    """
    scores = np.tile(fitted.variables["base"], (len(inputs), 1))
    for tree, leaf_of_row in _route_all(fitted, inputs):
        scores += tree.values[leaf_of_row]
    return _outputs(fitted.config, fitted.task, scores)


@in_float32()
def embed(fitted: Fitted[Config], inputs: GraphSet | Vertices) -> np.ndarray:
    """Returns the leaves that each row reaches, one-hot. The scores are linear in them.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: The graphs, or some vertices of one.

    Returns:
        A column for each leaf of each tree, which is 1 where the row ends: [rows, leaves].
    """
    columns = []
    for tree, leaf_of_row in _route_all(fitted, inputs):
        inner_nodes = tree.splits.node[tree.splits.node >= 0]
        leaves = np.setdiff1d(np.arange(2 * len(inner_nodes) + 1), inner_nodes)
        columns.append(leaf_of_row[:, None] == leaves)
    return np.hstack(columns, dtype=np.float32)


def trees_of(variables: Variables) -> Iterator[Tree]:
    """Yields a fitted model's trees."""
    splits = Split(**variables["splits"])
    for index, values in enumerate(variables["values"]):
        yield Tree(splits.at(index), values)


def _route_all(
    fitted: Fitted[Config], inputs: GraphSet | Vertices
) -> Iterator[tuple[Tree, np.ndarray]]:
    """Yields each tree, with the leaf that each row reaches in it."""
    packed = pack(inputs, fitted.config)
    aggregates = find_aggregates(fitted.config.aggregates_for(packed.per_vertex))
    for tree in trees_of(fitted.variables):
        leaf_of_row, _ = route(aggregates, packed, tree.splits)
        yield tree, np.asarray(leaf_of_row)[: len(inputs)]


def _no_trees(max_leaves: int, n_outputs: int) -> Tree:
    """Returns a stack of no trees, which has the shapes and types of any other."""
    values = np.zeros((2 * max_leaves - 1, n_outputs), np.float32)
    return jax.tree.map(lambda array: array[None][:0], Tree(unused_splits(max_leaves - 1), values))


def _outputs(config: Config, task: Task, scores: np.ndarray) -> np.ndarray:
    """Turns scores into probabilities or standardised regression values."""
    if scores_are_logits(config, task):
        return task.from_logits(scores.astype(np.float64))
    return np.clip(scores, 0, 1) if task.gives_probabilities else scores
