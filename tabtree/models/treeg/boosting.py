"""Boosted TREE-G trees and forests of them, under the model contract.

The variables are `base` [outputs], `splits` (the fields of `Split`, each [trees, max_leaves − 1])
and `values` [trees, nodes, outputs], already shrunk or divided by the number of trees. A row's
score is the base plus its leaves.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from tabtree.core.contract import Fitted
from tabtree.layers.precision import in_float32
from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.growth import Tree, unused_splits
from tabtree.models.treeg.layout.packing import Packed, pack
from tabtree.models.treeg.newton import Rounds, first_outputs, is_logistic
from tabtree.models.treeg.split_function import Split, route
from tabtree.training.problem import Problem, Variables
from tabtree.training.stopping import BestScore, require_validation, validation_record
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


class _State(NamedTuple):
    trees: Tree  # stacked
    scores: list[np.ndarray]  # on the training rows and, if any, the validation rows
    best: BestScore = BestScore()
    round: int = 0
    finished: bool = False


@in_float32()
def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    if config.keeps_best:
        require_validation(problem, "Keeping the best round ('patience' or 'restore_best')")
    task, rounds = problem.task, Rounds(config, problem)
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    base, n_rounds = rounds.base, 1 if config.single_tree else config.n_rounds
    empty = Tree(
        unused_splits(config.max_leaves - 1),
        np.zeros((2 * config.max_leaves - 1, len(base)), np.float32),
    )
    no_trees = jax.tree.map(lambda array: array[None][:0], empty)
    state = tracker.begin(_State(no_trees, rounds.first_scores()), n_rounds, "round")
    rounds.start_from(state.scores)

    while not (state.finished or tracker.wants_to_stop):
        number = state.round + 1
        grown, scores = rounds.next(np.random.default_rng([seed, number]))
        trees = jax.tree.map(lambda old, *new: np.concatenate([old, new]), state.trees, *grown)
        so_far = [base + (total - base) / number for total in scores] if config.averages else scores
        found = [
            problem.score(_outputs(config, task, total), rows)
            for rows, total in zip(parts, so_far, strict=True)
        ]
        record, best = {"round": number, "train_loss": found[0]["loss"]}, state.best
        if problem.validation is not None:
            best = best.after(number, found[1], config)
            record |= validation_record(found[1])
        state = _State(
            trees, scores, best, number, number == n_rounds or best.has_waited_out(number, config)
        )
        tracker.record(record, state, last=state.finished)

    n_kept = state.best.step if config.keeps_best else state.round
    n_trees = n_kept * len(first_outputs(config, task))
    splits, values = jax.tree.map(lambda array: array[:n_trees], state.trees)
    if config.averages:
        values = values / np.float32(n_kept)
    return {"base": base, "splits": splits._asdict(), "values": values}


@in_float32()
def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    packed = pack(inputs, fitted.config)
    scores = np.tile(fitted.variables["base"], (len(inputs), 1))
    for tree in trees_of(fitted.variables):
        scores += tree.values[_leaves(fitted.config, packed, tree)[: len(inputs)]]
    return _outputs(fitted.config, fitted.task, scores)


@in_float32()
def embed(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    """A column for each leaf of each tree: 1 where the row ends there. Scores are linear in it."""
    packed, columns = pack(inputs, fitted.config), []
    for tree in trees_of(fitted.variables):
        inner = tree.splits.node[tree.splits.node >= 0]
        leaves = np.setdiff1d(np.arange(2 * len(inner) + 1), inner)
        columns.append(_leaves(fitted.config, packed, tree)[: len(inputs), None] == leaves)
    return np.hstack(columns, dtype=np.float32)


def trees_of(variables: Variables) -> Iterator[Tree]:
    fields = variables["splits"]
    for place, values in enumerate(variables["values"]):
        yield Tree(Split(**{name: field[place] for name, field in fields.items()}), values)


def _outputs(config: Config, task: Task, scores: np.ndarray) -> np.ndarray:
    if is_logistic(config, task):
        return task.from_logits(scores.astype(np.float64))
    return np.clip(scores, 0, 1) if task.gives_probabilities else scores


def _leaves(config: Config, packed: Packed, tree: Tree) -> np.ndarray:
    return np.asarray(route(find_aggregates(config.aggregates), packed, tree.splits)[0])
