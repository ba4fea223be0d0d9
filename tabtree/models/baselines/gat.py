"""A graph attention network (Veličković et al., 2018)."""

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


class GAT(AttentionNetwork):
    """Scores an edge by e_ij = LeakyReLU(aᵀ·[W·h_i, W·h_j])."""

    def scores(
        self, layer: int, hidden: jax.Array, messages: jax.Array, edge_sum: EdgeSum
    ) -> jax.Array:
        """Returns each edge's score, [packs, edges, heads]."""
        of_target, of_source = (
            (messages * self.param(f"{end}_{layer}", glorot, messages.shape[2:])).sum(axis=-1)
            for end in ("own", "other")
        )
        return nn.leaky_relu(edge_sum(of_target, of_source), 0.2)


fit = partial(shared.fit_network, GAT)
predict = partial(shared.predict_network, GAT)
