"""Baseline: a graph isomorphism network (Xu et al., 2019)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.precision import EXACT
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs

Config = shared.GraphNetworkConfig


class GIN(shared.GraphNetwork):
    """H ← MLP((A + I)·H), the paper's GIN-0. The output reads every layer, summed over a graph."""

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        hidden, layers = packs.features, []
        for _ in range(self.n_layers):
            # The MLP's first product commutes with the sum, and makes the summed rows narrow.
            hidden = self.drop(hidden, train and self.per_vertex)
            hidden = nn.Dense(self.width, use_bias=False, precision=EXACT)(hidden)
            hidden += shared.neighbour_sums(packs, hidden)
            hidden = nn.BatchNorm(not train, momentum=0.9)(hidden, mask=packs.real[..., None])
            hidden = nn.relu(nn.Dense(self.width, precision=EXACT)(nn.relu(hidden)))
            layers.append(self.into_slots(packs, hidden))
        read = jnp.concatenate(layers, axis=-1)
        if not self.per_vertex:  # sums grow with the graph, so they are normalised
            is_graph = (packs.rows >= 0) & packs.real.any(axis=1, keepdims=True)
            read = nn.BatchNorm(not train, momentum=0.9)(read, mask=is_graph[..., None])
        return nn.Dense(self.n_outputs)(self.drop(read, train))


fit = partial(shared.fit_network, GIN)
predict = partial(shared.predict_network, GIN)
