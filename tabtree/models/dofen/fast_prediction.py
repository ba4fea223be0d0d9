"""A fitted DOFEN's twin for the CPU, with each forest's matrices gathered once.

Gathering them takes longer than predicting a few rows with them. `fast_forests.py` has the algebra.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays
from tabtree.models.dofen.fast import FastDOFEN, layers_of
from tabtree.models.dofen.fast_forests import Pool, normed_linear, tree_shares
from tabtree.models.dofen.network import EPSILON
from tabtree.models.dofen.objective import ForestLoss
from tabtree.training.problem import Variables


class _Gathered(NamedTuple):
    """Holds a network's variables, and what its forests make of them."""

    variables: Variables
    projected: Any  # (Ē·W̄)ᵀ of each forest's trees: [forests, width of Δ3's first layer, size]
    grams: Any  # their ĒĒᵀ / hidden: [forests, size, size]
    kernels: list[Any]  # W̄ of Δ3's later layers, with a copy for each forest as in `map_forests`
    biases: list[Any]  # of all its layers


def gathered_forward(objective: ForestLoss, variables: Variables) -> Forward:
    """Returns the outputs of an objective whose network is exactly a `FastDOFEN`."""
    network, forests = objective.network, variables["structure"]["forests"]
    assert type(network) is FastDOFEN
    if network.n_heads > 1 or forests.shape[1] > network.hidden_size:
        # Folding does not pay, and each block of rows would gather the forests again.
        return Forward.of(objective, variables)._replace(cost=0)

    params = variables["params"]["ensemble"]
    one_head: Any = np.zeros((1, 0, 0))
    layers = layers_of(params, network.output_layers)
    pool = Pool(one_head, params["embeddings"], layers).prepare(fold=False)
    embeddings = pool.embeddings[forests]
    projected = pool.kernels[0].T @ embeddings.mT
    grams = embeddings @ embeddings.mT / network.hidden_size
    kernels = [np.broadcast_to(k, (len(forests), *k.shape)) for k in pool.kernels[1:]]
    gathered = _Gathered(variables, projected, grams, kernels, pool.biases)
    return Forward(_outputs, objective.without_noise(), gathered)


def _outputs(objective: ForestLoss, gathered: _Gathered, inputs: Arrays) -> jax.Array:
    weights = objective.tree_weights(gathered.variables, inputs).T

    def forest_logits(
        trees: jax.Array, projected: jax.Array, gram: jax.Array, kernels: list[jax.Array]
    ) -> jax.Array:
        shares = tree_shares(weights, trees)
        variance = (shares * (gram @ shares)).sum(axis=0)
        scaled = shares * jax.lax.rsqrt(jnp.maximum(variance, 0) + EPSILON)
        hidden = projected @ scaled + gathered.biases[0][:, None]
        for kernel, bias in zip(kernels, gathered.biases[1:], strict=True):
            hidden = normed_linear(nn.relu(hidden), kernel, bias, is_centred=False)
        return hidden.T

    forests = gathered.variables["structure"]["forests"]
    logits = jax.vmap(forest_logits)(forests, gathered.projected, gathered.grams, gathered.kernels)
    return objective.task.outputs(logits.mean(axis=0))
