"""Boosted TREE-G trees and forests of them, under the model contract.

The variables are `base` [outputs], `splits` (the fields of `Split`, each [trees, max_leaves − 1])
and `values` [trees, nodes, outputs], already shrunk or divided by the number of trees. A row's
score is the base plus its leaves.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import softmax

from tabtree.models.contract import Fitted
from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.grower import Grower, Tree, stack_splits
from tabtree.models.treeg.layout.packing import Packed, pack
from tabtree.models.treeg.split_function import Split, route
from tabtree.training.batches import with_loss_weights
from tabtree.training.problem import Problem, Variables
from tabtree.training.stopping import Best, require_validation, validation_record
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


class _State(NamedTuple):
    trees: Tree  # stacked
    scores: list[np.ndarray]  # on the training rows and, if any, the validation rows
    best: Best = Best()
    round: int = 0
    finished: bool = False


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    if config.keeps_best:
        require_validation(problem, "Keeping the best round ('patience' or 'restore_best')")
    task = problem.task
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    packed = [pack(rows.inputs, config) for rows in parts]
    _, targets, weights = with_loss_weights(problem.train)
    weights = np.asarray(weights, np.float64).ravel()
    targets = task.as_columns(targets)
    base = np.average(targets, axis=0, weights=weights)
    if _is_logistic(config, task):
        base = np.log(np.maximum(base, 1e-12))

    grower = Grower(config, packed[0], len(targets))
    n_rounds = 1 if config.single_tree else config.n_rounds
    empty = Tree(
        stack_splits([], config.max_leaves - 1),
        np.zeros((2 * config.max_leaves - 1, len(base)), np.float32),
    )
    no_trees = jax.tree.map(lambda array: array[None][:0], empty)
    state = _State(no_trees, [np.tile(base, (len(rows.targets), 1)) for rows in parts])
    state = tracker.begin(state, n_rounds, "round")

    while not (state.finished or tracker.wants_to_stop):
        number, scores, trees = state.round + 1, [s.copy() for s in state.scores], state.trees
        generator = np.random.default_rng([seed, number])
        outputs = base[None] if config.averages else _outputs(config, task, scores[0])
        for tree, leaves in _grow_round(grower, config, task, outputs, targets, weights, generator):
            scores[0] += tree.values[leaves]
            if problem.validation is not None:
                scores[1] += _leaf_values(config, packed[1], tree)[: len(scores[1])]
            trees = jax.tree.map(lambda old, new: np.concatenate([old, new[None]]), trees, tree)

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

    n_kept = (state.best.step if config.keeps_best else state.round) * len(
        _output_groups(config, task)
    )
    splits, values = jax.tree.map(lambda array: array[:n_kept], state.trees)
    if config.averages:
        values = values / np.float32(n_kept)
    return {"base": base, "splits": splits._asdict(), "values": values}


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    packed = pack(inputs, fitted.config)
    scores = np.tile(fitted.variables["base"], (len(inputs), 1))
    for tree in trees_of(fitted.variables):
        scores += _leaf_values(fitted.config, packed, tree)[: len(inputs)]
    return _outputs(fitted.config, fitted.task, scores)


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


def _grow_round(
    grower: Grower,
    config: Config,
    task: Task,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> Iterator[tuple[Tree, np.ndarray]]:
    """One Newton step: each of the round's trees, with the training rows' leaves."""
    if config.ensemble == "bagged":
        drawn = generator.choice(np.flatnonzero(weights), np.count_nonzero(weights))
        weights = weights * np.bincount(drawn, minlength=len(weights))
    gradients = weights[:, None] * (outputs - targets)  # of cross-entropy and ½ squared error alike
    # Least squares on one-hot classes is the Gini criterion, and its leaves are class shares.
    rate, l2 = (1.0, 0.0) if config.averages else (config.learning_rate, config.l2)
    for group in _output_groups(config, task):
        hessians = weights
        if _is_logistic(config, task):
            hessians = weights * np.maximum(outputs[:, group[0]] * (1 - outputs[:, group[0]]), 1e-6)
        tree, leaves = grower.grow(gradients[:, group], hessians, l2, generator)
        values = np.zeros((len(tree.values), task.n_outputs), np.float32)
        values[:, group] = rate * tree.values
        yield tree._replace(values=values), leaves


def _output_groups(config: Config, task: Task) -> list[list[int]]:
    """The outputs that each tree of a round serves. Two classes need only one logit."""
    if not _is_logistic(config, task):
        return [list(range(task.n_outputs))]
    return [[1]] if task.n_outputs == 2 else [[output] for output in range(task.n_outputs)]


def _is_logistic(config: Config, task: Task) -> bool:
    return task.gives_probabilities and not config.averages


def _outputs(config: Config, task: Task, scores: np.ndarray) -> np.ndarray:
    if _is_logistic(config, task):
        return softmax(scores, axis=1)
    return np.clip(scores, 0, 1) if task.gives_probabilities else scores


def _leaves(config: Config, packed: Packed, tree: Tree) -> np.ndarray:
    return np.asarray(route(find_aggregates(config.aggregates), packed, tree.splits)[0])


def _leaf_values(config: Config, packed: Packed, tree: Tree) -> np.ndarray:
    return tree.values[_leaves(config, packed, tree)]
