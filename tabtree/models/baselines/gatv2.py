"""GATv2 (Brody, Alon and Yahav, 2022), whose ranking of neighbours depends on i."""

from functools import partial

import flax.linen as nn
import jax

from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.graph_attention import (
    AttentionConfig,
    AttentionNetwork,
    EdgeSum,
    glorot,
)

Config = AttentionConfig


class GATv2(AttentionNetwork):
    """Scores an edge by e_ij = aᵀ·LeakyReLU(W′·h_i + W·h_j)."""

    def scores(
        self, layer: int, hidden: jax.Array, messages: jax.Array, edge_sum: EdgeSum
    ) -> jax.Array:
        """Returns each edge's score, [packs, edges, heads]."""
        sizes = messages.shape[2:]
        queries = nn.DenseGeneral(sizes, kernel_init=glorot, name=f"own_{layer}")(hidden)
        attention = self.param(f"attention_{layer}", glorot, sizes)
        return (nn.leaky_relu(edge_sum(queries, messages), 0.2) * attention).sum(axis=-1)


fit = partial(shared.fit_network, GATv2)
predict = partial(shared.predict_network, GATv2)
