"""Hard routing through a trained forest, and how its gates sharpened."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.data.encoding.layout import Arrays, Inputs
from tabtree.errors import InputError
from tabtree.models.dndf.fit import make_objective
from tabtree.models.dndf.objective import N_GATE_BINS, TreeLoss
from tabtree.training.problem import Variables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tabtree.core.trained_model import TrainedModel


class HardRouting(NamedTuple):
    """Holds where rows go when every gate is hard.

    Attributes:
        leaves: The leaf reached in each tree, int [rows, trees]. Bit l of a leaf's number is 1 if
            the row turned right at level l.
        probabilities: The mean of those leaves' distributions, [rows, classes].
    """

    leaves: np.ndarray
    probabilities: np.ndarray


def hard_routing(model: TrainedModel, inputs: Inputs) -> HardRouting:
    """Sends each row down the likelier side of every gate, as an ordinary forest would.

    Args:
        model: A dNDF model with a forest head. A bag's trees follow one another.
        inputs: A table or images like the model's.

    Returns:
        The leaves that the rows reach, and what those leaves predict.
    """
    if len(model.bags) > 1:
        leaves, probabilities = zip(*(hard_routing(bag, inputs) for bag in model.bags), strict=True)
        return HardRouting(np.hstack(leaves), np.mean(probabilities, axis=0))
    route = partial(_objective(model).over_rows, _hard, model.variables)
    joined, n_trees = model.map_encoded(route, inputs), model.config.n_trees
    return HardRouting(joined[:, :n_trees].astype(np.int64), joined[:, n_trees:])


def draw_sharpening(model: TrainedModel) -> Figure:
    """Draws histograms of the gates' values at four points of the training.

    Args:
        model: A dNDF model with a forest head.

    Returns:
        A matplotlib figure, in which the values move towards 0 and 1.
    """
    from matplotlib.figure import Figure

    _require_forest(model)
    shares = model.variables["gate_histograms"]["shares"]
    n_recorded = np.count_nonzero(shares.sum(axis=1))  # a fit may have stopped early
    epochs = np.unique(np.round(np.array([0, 0.1, 0.4, 1]) * (n_recorded - 1)).astype(int))
    figure = Figure(figsize=(1 + 2.6 * len(epochs), 2.8), layout="constrained")
    panels = figure.subplots(1, len(epochs), sharey=True, squeeze=False)[0]
    for axes, epoch in zip(panels, epochs, strict=True):
        axes.stairs(shares[epoch], np.linspace(0, 1, N_GATE_BINS + 1), fill=True)
        title = f"after epoch {epoch}" if epoch else "before training"
        axes.set(title=title, xlabel="probability of going left", xlim=(0, 1))
    panels[0].set_ylabel("share of decisions")
    return figure


def _hard(objective: TreeLoss, variables: Variables, inputs: Arrays) -> jax.Array:
    """Returns leaves and probabilities side by side. float32 holds any leaf's number exactly."""
    network = objective.network.bind(variables)
    with jax.default_matmul_precision("highest"):  # the backbone's rounding can flip a gate too
        return jnp.hstack(network.forest.hard(network.features(objective.network_inputs(inputs))))


def _objective(model: TrainedModel) -> TreeLoss:
    _require_forest(model)
    return cast(TreeLoss, make_objective(model.config, model.fitted.task, model.fitted.layout))


def _require_forest(model: TrainedModel) -> None:
    model.require("dndf")
    if model.config.head != "forest":
        raise InputError("This model has a softmax head, and so no trees.")
