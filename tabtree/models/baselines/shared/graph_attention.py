"""What GAT and GATv2 share: all but the score of an edge."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, Positive, Rate, settings
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs

glorot = nn.initializers.glorot_uniform()


@settings
class AttentionConfig(shared.GraphNetworkConfig):
    width: Count = 64  # of all heads together
    n_heads: Count = 8
    dropout: Rate = 0.6  # on a vertex task, of each layer's inputs and of the attention
    unit_sums: bool = False  # x ← x / |x|₁ for each vertex, as the paper does with bags of words
    residual: bool = False

    learning_rate: Positive = 0.005

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.n_heads:
            raise ValueError(f"'n_heads' ({self.n_heads}) must divide 'width' ({self.width}).")


class AttentionNetwork(shared.GraphNetwork):
    """h_i ← ELU(Σ_j softmax_j(e_ij)·W·h_j), over i and its neighbours. Heads are joined."""

    n_heads: int = 8
    unit_sums: bool = False
    residual: bool = False

    def scores(
        self, layer: int, hidden: jax.Array, messages: jax.Array, at_ends: Callable
    ) -> jax.Array:
        """e [packs, edges, heads], from h, and W·h [packs, vertices, heads, width].

        `at_ends(a, b)` is a_i + b_j for each edge.
        """
        raise NotImplementedError

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        if self.unit_sums:
            lengths = jnp.abs(packs.features).sum(axis=-1, keepdims=True)
            packs = packs._replace(features=packs.features / jnp.where(lengths > 0, lengths, 1))
        n_vertices = packs.real.shape[1]
        loops = jnp.broadcast_to(jnp.arange(n_vertices), packs.real.shape)
        sources, targets = jnp.hstack([packs.sources, loops]), jnp.hstack([packs.targets, loops])
        is_edge = (packs.weights > 0) & (packs.sources != packs.targets)
        is_edge = jnp.hstack([is_edge, jnp.ones_like(packs.real)])[..., None]
        take = jax.vmap(lambda values, places: values[places])

        def by_target(reduce: Callable, values: jax.Array) -> jax.Array:
            return jax.vmap(lambda own, places: reduce(own, places, n_vertices))(values, targets)

        def convolve(layer: int, hidden: jax.Array, width: int, is_last: bool) -> jax.Array:
            sizes = (1, width) if is_last else (self.n_heads, width // self.n_heads)
            messages = nn.Dense(width, False, kernel_init=glorot, name=f"messages_{layer}")(hidden)
            messages = messages.reshape(*packs.real.shape, *sizes)
            scores = self.scores(
                layer, hidden, messages, lambda a, b: take(a, targets) + take(b, sources)
            )
            scores = jnp.where(is_edge, scores, -jnp.inf)
            highest = by_target(jax.ops.segment_max, jax.lax.stop_gradient(scores))
            shares = jnp.exp(scores - take(highest, targets))
            shares /= take(by_target(jax.ops.segment_sum, shares), targets)
            shares = self.drop(shares, train and self.per_vertex)
            sums = by_target(jax.ops.segment_sum, shares[..., None] * take(messages, sources))
            bias = self.param(f"bias_{layer}", nn.initializers.zeros, (width,))
            outputs = sums.reshape(*packs.real.shape, width) + bias
            if self.residual and layer == self.n_layers:
                outputs += nn.Dense(width, False, kernel_init=glorot, name="residual")(hidden)
            return outputs

        return self.through_layers(packs, convolve, nn.elu, train)
