"""The layers that several of the networks for tables have."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.noise import dropout


class Attention(nn.Module):
    """Computes softmax(Q·Kᵀ / √d)·V for each head, and then one linear map of all heads."""

    n_heads: int
    head_width: int
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self, queries: jax.Array, context: jax.Array, train: bool, allowed: ArrayLike | None = None
    ) -> jax.Array:
        """Returns what each query reads from the context, [..., queries, width].

        Args:
            queries: The items that attend, [..., queries, width].
            context: The items that give the keys and values, [..., context, width].
            train: Whether dropout is on.
            allowed: Which items each query may read, [queries, context]. None allows all.
        """

        def heads(values: jax.Array, name: str) -> jax.Array:
            uniform, sizes = fan_in_uniform(values.shape[-1]), (self.n_heads, self.head_width)
            return nn.DenseGeneral(sizes, kernel_init=uniform, name=name)(values)

        scores = jnp.einsum("...qhd,...khd->...hqk", heads(queries, "query"), heads(context, "key"))
        weights = nn.softmax(scores / self.head_width**0.5, where=allowed)
        weights = dropout(self, weights, self.dropout, train)
        mixed = jnp.einsum("...hqk,...khd->...qhd", weights, heads(context, "value"))
        uniform = fan_in_uniform(self.n_heads * self.head_width)
        return nn.DenseGeneral(queries.shape[-1], (-2, -1), kernel_init=uniform, name="out")(mixed)


def entmax(scores: jax.Array) -> jax.Array:
    """Returns 1.5-entmax over the last axis: p = [z/2 − τ]₊², with the τ that makes it sum to 1."""
    halves = (scores - scores.max(axis=-1, keepdims=True)) / 2
    # Among the k highest, Σ (z/2 − τ)² = 1 is a quadratic in τ. The support is the largest k
    # whose root lies below all k.
    ordered = -jnp.sort(-jax.lax.stop_gradient(halves), axis=-1)
    counts = np.arange(1, scores.shape[-1] + 1)
    means, squares = (jnp.cumsum(ordered**power, axis=-1) / counts for power in (1, 2))
    roots = means - jnp.sqrt(jnp.maximum(1 / counts - (squares - means**2), 0))
    inside = halves >= jnp.where(roots <= ordered, ordered, 0).min(axis=-1, keepdims=True)

    # The same root again, on that support alone, which is what has a gradient.
    mean = halves.mean(axis=-1, keepdims=True, where=inside)
    variance = halves.var(axis=-1, keepdims=True, where=inside)
    root = mean - jnp.sqrt(jnp.maximum(1 / inside.sum(axis=-1, keepdims=True) - variance, 1e-12))
    return jnp.maximum(halves - root, 0) ** 2
