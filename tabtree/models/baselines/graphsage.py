"""GraphSAGE (Hamilton, Ying and Leskovec, 2017), with the mean of all neighbours."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs

Config = shared.GraphNetworkConfig


class GraphSAGE(shared.GraphNetwork):
    """Computes h_i ← ReLU(W·[h_i, mean of its neighbours' h]), scaled to length 1."""

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        """Returns the logits, [packs, slots, outputs]."""
        counts = shared.degrees(packs).clip(1)

        def convolve(layer: int, hidden: jax.Array, width: int, is_last: bool) -> jax.Array:
            messages = nn.Dense(width, use_bias=False, name=f"others_{layer}")(hidden)
            of_self = nn.Dense(width, name=f"own_{layer}")(hidden)
            return of_self + shared.neighbour_sums(packs, messages) / counts

        def activate(values: jax.Array) -> jax.Array:
            values = nn.relu(values)
            return values * jax.lax.rsqrt(jnp.square(values).sum(axis=-1, keepdims=True) + 1e-6)

        return self.through_layers(packs, convolve, activate, train)


fit = partial(shared.fit_network, GraphSAGE)
predict = partial(shared.predict_network, GraphSAGE)
