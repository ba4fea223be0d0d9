"""A graph convolutional network (Kipf and Welling, 2017)."""

from functools import partial

import flax.linen as nn
import jax

from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs

Config = shared.GraphNetworkConfig


class GCN(shared.GraphNetwork):
    """Computes H ← ReLU(D^−½ (A + I) D^−½ · H·W)."""

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        """Returns the logits, [packs, slots, outputs]."""
        scale = jax.lax.rsqrt(shared.degrees(packs) + 1)

        def convolve(layer: int, hidden: jax.Array, width: int, is_last: bool) -> jax.Array:
            hidden = scale * nn.Dense(width, use_bias=False)(hidden)
            bias = self.param(f"bias_{layer}", nn.initializers.zeros, (width,))
            return scale * (hidden + shared.neighbour_sums(packs, hidden)) + bias

        return self.through_layers(packs, convolve, nn.relu, train)


fit = partial(shared.fit_network, GCN)
predict = partial(shared.predict_network, GCN)
