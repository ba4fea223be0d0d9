"""A fitted SBN's twin for the CPU: two dense layers, with W1 laid out and the norms folded once.

Laying out W1 from its non-zeros takes longer than predicting a few rows with it.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax

from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays
from tabtree.layers.features import dense_features
from tabtree.layers.matmul import matmul
from tabtree.models.sbn.fast import DenseLayers, FastSBN
from tabtree.models.sbn.objective import BranchLoss, count_branches
from tabtree.training.problem import Variables


def dense_forward(objective: BranchLoss, variables: Variables) -> Forward:
    """Returns the outputs of an objective whose network is a `FastSBN`."""
    network = objective.network.clone(n_branches=count_branches(variables))
    return Forward(_outputs, objective, jax.device_get(_dense_layers(network, variables)))


@partial(jax.jit, static_argnums=0)
def _dense_layers(network: FastSBN, variables: Variables) -> Any:
    return network.apply(variables, method=FastSBN.dense_layers)


def _outputs(objective: BranchLoss, layers: DenseLayers, inputs: Arrays) -> jax.Array:
    centred = (dense_features(inputs, objective.layout) - layers.centres).T
    hidden = nn.silu(matmul(layers.w1, centred) + layers.bias1[:, None])
    # The barrier keeps the rows on the product's last axis, where all of them round alike.
    logits = jax.lax.optimization_barrier(matmul(layers.w2, hidden))
    return objective.task.outputs(logits.T + layers.bias2)
