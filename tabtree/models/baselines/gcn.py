"""Baseline: a graph convolutional network (Kipf and Welling, 2017)."""

from functools import partial

import flax.linen as nn
import jax

from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs

Config = shared.GraphNetworkConfig


class GCN(shared.GraphNetwork):
    """H ← ReLU(D^−½ (A + I) D^−½ · H·W). A graph is the mean of its vertices."""

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        scale = jax.lax.rsqrt(shared.degrees(packs) + 1)

        def convolve(layer: int, hidden: jax.Array, width: int) -> jax.Array:
            hidden = scale * nn.Dense(width, use_bias=False)(hidden)
            bias = self.param(f"bias_{layer}", nn.initializers.zeros, (width,))
            return scale * (hidden + shared.neighbour_sums(packs, hidden)) + bias

        hidden = packs.features
        if self.per_vertex:  # the last convolution gives the logits
            for layer in range(1, self.n_layers):
                hidden = nn.relu(convolve(layer, self.drop(hidden, train), self.width))
            logits = convolve(self.n_layers, self.drop(hidden, train), self.n_outputs)
            return self.into_slots(packs, logits)
        for layer in range(1, self.n_layers + 1):
            hidden = nn.relu(convolve(layer, hidden, self.width))
        sizes = self.into_slots(packs, packs.real[..., None].astype(hidden.dtype))
        hidden = nn.relu(nn.Dense(self.width)(self.into_slots(packs, hidden) / sizes.clip(1)))
        return nn.Dense(self.n_outputs)(self.drop(hidden, train))


fit = partial(shared.fit_network, GCN)
predict = partial(shared.predict_network, GCN)
