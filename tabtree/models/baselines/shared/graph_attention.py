"""What GAT and GATv2 share: all but the score of an edge."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, Positive, Rate, settings
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs

glorot = nn.initializers.glorot_uniform()
# Given values a and b for each vertex, it gives a_i + b_j for each edge from j to i.
EdgeSum = Callable[[jax.Array, jax.Array], jax.Array]


@settings
class AttentionConfig(shared.GraphNetworkConfig):
    """Holds the settings of GAT and GATv2.

    Attributes:
        width: The number of units in a hidden layer, in all heads together.
        n_heads: The number of attention heads in a hidden layer.
        dropout: The dropout rate. On a vertex task it applies to each layer's inputs and to the
            attention weights, and on whole graphs to the input of the last dense layer.
        unit_sums: Whether each vertex's features are first divided by their L1 norm, as the GAT
            paper does with bags of words.
        residual: Whether the last attention layer adds a linear map of its input.
    """

    width: Count = 64
    n_heads: Count = 8
    dropout: Rate = 0.6
    unit_sums: bool = False
    residual: bool = False

    learning_rate: Positive = 0.005

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.n_heads:
            raise ValueError(f"'n_heads' ({self.n_heads}) must divide 'width' ({self.width}).")


class AttentionNetwork(shared.GraphNetwork):
    """Computes h_i ← ELU(Σ_j softmax_j(e_ij)·W·h_j) over i and its neighbours, for each head."""

    n_heads: int = 8
    unit_sums: bool = False
    residual: bool = False

    def scores(
        self, layer: int, hidden: jax.Array, messages: jax.Array, edge_sum: EdgeSum
    ) -> jax.Array:
        """Returns each edge's score e, [packs, edges, heads].

        Args:
            layer: The layer's number, for the names of its parameters.
            hidden: The layer's input h, [packs, vertices, features].
            messages: W·h, [packs, vertices, heads, head width].
            edge_sum: Adds a value of each edge's target to one of its source.
        """
        raise NotImplementedError

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        """Returns the logits, [packs, slots, outputs]."""
        if self.unit_sums:
            lengths = jnp.abs(packs.features).sum(axis=-1, keepdims=True)
            packs = packs._replace(features=packs.features / jnp.where(lengths > 0, lengths, 1))
        n_vertices = packs.real.shape[1]
        loops = jnp.broadcast_to(jnp.arange(n_vertices), packs.real.shape)
        sources, targets = jnp.hstack([packs.sources, loops]), jnp.hstack([packs.targets, loops])
        is_edge = (packs.weights > 0) & (packs.sources != packs.targets)
        is_edge = jnp.hstack([is_edge, jnp.ones_like(packs.real)])[..., None]
        take = jax.vmap(lambda values, vertices: values[vertices])

        def edge_sum(of_target: jax.Array, of_source: jax.Array) -> jax.Array:
            return take(of_target, targets) + take(of_source, sources)

        def by_target(reduce: Callable, values: jax.Array) -> jax.Array:
            return jax.vmap(partial(reduce, num_segments=n_vertices))(values, targets)

        def convolve(layer: int, hidden: jax.Array, width: int, is_last: bool) -> jax.Array:
            sizes = (1, width) if is_last else (self.n_heads, width // self.n_heads)
            messages = nn.Dense(width, False, kernel_init=glorot, name=f"messages_{layer}")(hidden)
            messages = messages.reshape(*packs.real.shape, *sizes)
            scores = self.scores(layer, hidden, messages, edge_sum)
            scores = jnp.where(is_edge, scores, -jnp.inf)
            highest = by_target(jax.ops.segment_max, jax.lax.stop_gradient(scores))
            weights = jnp.exp(scores - take(highest, targets))
            weights /= take(by_target(jax.ops.segment_sum, weights), targets)
            weights = self.drop(weights, train and self.per_vertex)
            sums = by_target(jax.ops.segment_sum, weights[..., None] * take(messages, sources))
            bias = self.param(f"bias_{layer}", nn.initializers.zeros, (width,))
            outputs = sums.reshape(*packs.real.shape, width) + bias
            if self.residual and layer == self.n_layers:
                outputs += nn.Dense(width, False, kernel_init=glorot, name="residual")(hidden)
            return outputs

        return self.through_layers(packs, convolve, nn.elu, train)
