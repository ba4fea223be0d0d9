"""Removing the trees whose weight varies least from row to row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from tabtree.core.bags import joined
from tabtree.errors import InputError
from tabtree.models.dofen.explain import tree_statistics
from tabtree.models.dofen.fit import Forest, build_network, example_row
from tabtree.models.dofen.network import DOFEN, REMOVED
from tabtree.training.problem import Variables

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


def prune(model: TrainedModel, inputs: Any, ratio: float, liveliest: bool = False) -> TrainedModel:
    """A smaller model, without the `ratio` of trees whose weight deviates least over `inputs`.

    `liveliest` removes those that deviate most instead, which is the paper's control.
    """
    if not 0 <= ratio < 1:
        raise InputError(f"The pruning ratio must be at least 0 and below 1, not {ratio}.")
    model.require("dofen", takes_bags=True)
    if len(model.bags) > 1:  # each loses that ratio, so that they keep one shape
        return model.with_variables(
            joined([prune(bag, inputs, ratio, liveliest).variables for bag in model.bags])
        )
    order = np.argsort(tree_statistics(model, inputs)["deviation"].to_numpy(), kind="stable")
    n_removed = min(int(ratio * len(order) + 1e-9), len(order) - 1)
    kept = np.sort((order[::-1] if liveliest else order)[n_removed:])
    objective, variables, *_ = Forest.of(model.fitted)
    network = build_network(model.config, objective.task, objective.layout)
    return model.with_variables(model.variables | _keep_trees(network, variables, kept))


def _keep_trees(network: DOFEN, variables: Variables, kept: np.ndarray) -> Variables:
    """Variables with only these trees. Each forest keeps its surviving trees and gains none."""
    structure = variables["structure"]
    n_trees = len(structure["trees"])
    # One place longer than the pool, so that REMOVED (-1) maps to REMOVED.
    new_number = np.full(n_trees + 1, REMOVED, np.int32)
    new_number[kept] = np.arange(len(kept))
    forests = -np.sort(-new_number[structure["forests"]], axis=1)  # survivors first
    survivors = (forests != REMOVED).sum(axis=1)
    if not survivors.any():
        raise InputError("Pruning this much leaves no tree in any forest. Lower the ratio.")
    drawn = {
        "trees": structure["trees"][kept],
        "forests": forests[survivors > 0, : survivors.max()],
    }

    # Whichever parts the network has, an axis that shrinks with the pool is an axis of trees.
    def for_the_smaller_pool(key: jax.Array) -> Any:
        empty = network.apply({"structure": drawn}, *example_row(network), rngs=key, mutable=True)
        return {name: empty[1][name] for name in variables}

    def cut(array: np.ndarray, smaller: jax.ShapeDtypeStruct) -> np.ndarray:
        for axis in np.flatnonzero(np.not_equal(array.shape, smaller.shape)):
            array = array.take(
                np.arange(array.shape[axis]).reshape(n_trees, -1)[kept].ravel(), axis
            )
        return array

    shapes = jax.eval_shape(for_the_smaller_pool, jax.random.key(0))
    return jax.tree.map(cut, {**variables, "structure": {**structure, **drawn}}, shapes)
