"""Pruning: removing the trees whose weight varies least from row to row."""

import jax
import numpy as np

from tabtree.core.bags import joined
from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs
from tabtree.errors import InputError
from tabtree.models.dofen.explain import predictors_of, tree_statistics
from tabtree.models.dofen.network import DOFEN, REMOVED, example_row
from tabtree.training.problem import Variables


def prune(
    model: TrainedModel, inputs: Inputs, ratio: float, liveliest: bool = False
) -> TrainedModel:
    """Removes the trees whose weight has the lowest standard deviation over some rows.

    Args:
        model: A trained DOFEN or Grove. Each model of a bag loses the same number of trees.
        inputs: Rows, as the model's `predict` takes them.
        ratio: The share of the trees to remove, from 0 to below 1.
        liveliest: Whether to remove the trees of the highest deviation instead, which is the
            paper's control.

    Returns:
        A smaller model. Each forest keeps its surviving trees and gains none.
    """
    if not 0 <= ratio < 1:
        raise InputError(f"The pruning ratio must be at least 0 and below 1, not {ratio}.")
    predictor, *others = predictors_of(model)
    if others:
        members = [prune(member, inputs, ratio, liveliest) for member in model.bags]
        return model.with_variables(joined([member.variables for member in members]))
    order = np.argsort(tree_statistics(model, inputs)["deviation"].to_numpy(), kind="stable")
    n_removed = min(int(ratio * len(order) + 1e-9), len(order) - 1)
    kept = np.sort((order[::-1] if liveliest else order)[n_removed:])
    smaller = _keep_trees(predictor.network, predictor.variables, kept)
    return model.with_variables(model.variables | smaller)


def _keep_trees(network: DOFEN, variables: Variables, kept: np.ndarray) -> Variables:
    """Returns the network's variables with only the trees whose numbers are in `kept`."""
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
    def initialise_smaller(key: jax.Array) -> Variables:
        row = example_row(network)
        _, collections = network.apply({"structure": drawn}, *row, rngs=key, mutable=True)
        return {name: collections[name] for name in variables}

    def cut(array: np.ndarray, smaller: jax.ShapeDtypeStruct) -> np.ndarray:
        for axis in np.flatnonzero(np.not_equal(array.shape, smaller.shape)):
            places_by_tree = np.arange(array.shape[axis]).reshape(n_trees, -1)
            array = array.take(places_by_tree[kept].ravel(), axis)
        return array

    shapes = jax.eval_shape(initialise_smaller, jax.random.key(0))
    return jax.tree.map(cut, {**variables, "structure": {**structure, **drawn}}, shapes)
