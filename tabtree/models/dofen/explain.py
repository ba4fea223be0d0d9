"""What a trained DOFEN attends to: its trees' weights, and the columns behind them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.errors import InputError
from tabtree.models.dofen.fit import Forest, ForestLoss
from tabtree.models.dofen.network import REMOVED
from tabtree.training.prediction import chunks
from tabtree.training.problem import Variables

if TYPE_CHECKING:  # the Flax module beside this file should load without pandas
    import pandas as pd

    from tabtree.core.trained_model import TrainedModel


def tree_weights(model: TrainedModel, inputs: Any) -> np.ndarray:
    """w, before any softmax: [rows, trees, heads]. A bag's trees follow one another."""
    return np.hstack(_of_each(_weights, model, inputs))


def tree_shares(model: TrainedModel, inputs: Any) -> np.ndarray:
    """[rows, trees]: softmax(w) over the pool, or over each forest if they are disjoint."""
    return np.hstack(each := _of_each(_shares, model, inputs)) / len(each)


def feature_importance(model: TrainedModel, inputs: Any) -> pd.DataFrame:
    """Per row, each column's share of the trees' conditions, weighted by `tree_shares`.

    Each row sums to one. `.mean()` of the frame is the overall importance.
    """
    import pandas as pd

    forests, names = forests_of(model), model.feature_names
    each = _of_each(_importance, model, inputs)
    totals = np.zeros((len(names), len(each[0])))
    for forest, shares in zip(forests, each, strict=True):
        np.add.at(totals, forest.origins, shares.T)
    return pd.DataFrame(totals.T / len(forests), columns=names)


def tree_statistics(model: TrainedModel, inputs: Any, groups: Any = None) -> pd.DataFrame:
    """Per tree: its `columns`, and the `mean` and `deviation` of its weight over the rows.

    With one group per row, such as the class, it adds `mean[group]`. Heads are averaged.
    """
    import pandas as pd

    forests, encoded = forests_of(model), model.encoder.encode(model.as_rows(inputs))
    n_rows = len(jax.tree.leaves(encoded)[0])
    codes, names = pd.factorize(np.zeros(n_rows) if groups is None else np.asarray(groups), True)
    if len(codes) != n_rows or not n_rows or codes.min() < 0:
        raise InputError(f"Expected rows, and a group for each of the {n_rows}.")

    sums, squares = np.zeros(1), np.zeros(1)  # [groups, trees, heads] and [trees, heads]
    for weights, chunk_codes in _weight_chunks(forests, encoded, codes):
        sums = sums + np.tensordot(np.eye(len(names))[chunk_codes].T, weights, axes=1)
        squares = squares + np.square(weights).sum(axis=0)
    mean = sums.sum(axis=0) / n_rows
    deviation = np.sqrt(np.maximum(squares / n_rows - np.square(mean), 0))

    places = [own.origins[tree_columns(own.objective, own.variables)] for own in forests]
    columns = np.array(model.feature_names)[np.concatenate(places)]
    table = {"columns": [tuple(tree) for tree in columns.tolist()], "mean": mean.mean(axis=1)}
    table["deviation"] = deviation.mean(axis=1)
    if groups is not None:
        for name, total, count in zip(names, sums, np.bincount(codes), strict=True):
            table[f"mean[{name}]"] = total.mean(axis=1) / count
    return pd.DataFrame(table).rename_axis("tree")


def forests_of(model: TrainedModel) -> list[Forest]:
    model.require("dofen", takes_bags=True)
    return [Forest.of(bag.fitted) for bag in model.bags]


def _weight_chunks(
    forests: list[Forest], encoded: Any, codes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for (inputs, chunk_codes), n_real in chunks((encoded, codes), forests[0].objective.chunk_rows):
        each = [_weights(own.objective, own.variables, own.inputs(inputs)) for own in forests]
        yield np.hstack(each, dtype=np.float64)[:n_real], chunk_codes[:n_real]


def _of_each(function: Any, model: TrainedModel, inputs: Any) -> list[np.ndarray]:
    return [
        model.map_encoded(partial(own.over_rows, function), inputs) for own in forests_of(model)
    ]


def tree_columns(objective: ForestLoss, variables: Variables) -> Any:
    """int [trees, depth]."""
    network, trees = objective.network, variables["structure"]["trees"]
    return trees if network.own_thresholds else trees // (network.m * network.depth)


@partial(jax.jit, static_argnums=0)
def _weights(objective: ForestLoss, variables: Variables, inputs: Any) -> jax.Array:
    weights: Any = objective.network.apply(
        variables, *objective.columns(inputs), method="tree_weights"
    )
    return weights.transpose(2, 1, 0)


def _shares(objective: ForestLoss, variables: Variables, inputs: Any) -> jax.Array:
    weights = _weights(objective, variables, inputs)
    if not objective.network.disjoint_forests:
        return jax.nn.softmax(weights, axis=1).mean(axis=2)
    # Trees of different forests never compete, so their weights have no common scale.
    forests = variables["structure"]["forests"]
    within = jax.nn.softmax(weights[:, forests], axis=2, where=(forests != REMOVED)[..., None])
    return jnp.zeros(weights.shape[:2]).at[:, forests].add(within.mean(axis=3)) / len(forests)


def _importance(objective: ForestLoss, variables: Variables, inputs: Any) -> jax.Array:
    shares = _shares(objective, variables, inputs)
    columns = tree_columns(objective, variables)
    usage = jax.nn.one_hot(columns, objective.layout.n_columns).mean(axis=1)  # [trees, columns]
    return jnp.matmul(shares, usage, precision="highest")
