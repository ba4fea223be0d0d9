"""Hard routing through a trained forest, and how its gates sharpened."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.errors import InputError
from tabtree.models.dndf.fit import make_objective
from tabtree.models.dndf.objective import N_GATE_BINS
from tabtree.training.problem import Variables

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


class HardRouting(NamedTuple):
    leaves: np.ndarray  # int [rows, trees]; bit l is 1 if the row turned right at level l
    probabilities: np.ndarray  # [rows, classes]: the mean of those leaves' distributions


def hard_routing(model: TrainedModel, inputs: Any) -> HardRouting:
    """Sends each row down the likelier side of every gate. A bag's trees follow one another."""
    if len(model.bags) > 1:
        each = [hard_routing(bag, inputs) for bag in model.bags]
        shares = np.mean([own.probabilities for own in each], axis=0)
        return HardRouting(np.hstack([own.leaves for own in each]), shares)
    joined = model.map_encoded(partial(_objective(model).over_rows, _hard, model.variables), inputs)
    leaves, probabilities = np.split(joined, [model.config.n_trees], axis=1)
    return HardRouting(leaves.astype(np.int64), probabilities)


def _hard(objective: Any, variables: Variables, inputs: Any) -> jax.Array:
    def route(network: Any) -> jax.Array:
        # float32 holds the number of any leaf within the size limits.
        return jnp.hstack(network.forest.hard(network.features(objective.network_inputs(inputs))))

    with jax.default_matmul_precision("highest"):  # the backbone's rounding can flip a gate too
        return jnp.asarray(objective.network.apply(variables, method=route))


def draw_sharpening(model: TrainedModel) -> Any:
    """A matplotlib figure: histograms of the gates' values at four points of the training."""
    from matplotlib.figure import Figure

    _objective(model)
    shares = model.variables["gate_histograms"]["shares"]
    n_recorded = np.count_nonzero(shares.sum(axis=1))
    moments = np.unique(np.round(np.array([0, 0.1, 0.4, 1]) * (n_recorded - 1)).astype(int))
    figure = Figure(figsize=(1 + 2.6 * len(moments), 2.8), layout="constrained")
    panels = figure.subplots(1, len(moments), sharey=True, squeeze=False)[0]
    for axes, epoch in zip(panels, moments, strict=True):
        axes.stairs(shares[epoch], np.linspace(0, 1, N_GATE_BINS + 1), fill=True)
        title = f"after epoch {epoch}" if epoch else "before training"
        axes.set(title=title, xlabel="chance of going left", xlim=(0, 1))
    panels[0].set_ylabel("share of decisions")
    return figure


def _objective(model: TrainedModel) -> Any:
    model.require("dndf")
    if model.config.head != "forest":
        raise InputError("This model has a softmax head, and so no trees.")
    return make_objective(model.config, model.fitted.task, model.fitted.layout)
