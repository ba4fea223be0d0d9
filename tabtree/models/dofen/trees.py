"""Relaxed oblivious trees, and Δ2: the small network that gives each tree its weight."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.models.dofen.layers import EPSILON, declare_layer, drop

_SUM_GAIN = 4.0  # so that from the first step a row attends to a few trees, not to all alike


def shuffle_into_trees(key: jax.Array, n_conditions: int, depth: int) -> jax.Array:
    """π, the shuffle-then-reshape: int [trees, depth], using every condition once."""
    return jax.random.permutation(key, n_conditions).reshape(-1, depth)


def spread_columns(key: jax.Array, n_trees: int, depth: int, n_columns: int) -> jax.Array:
    """int [trees, depth]: columns at random, all equally often."""
    n_conditions = n_trees * depth
    places = jax.random.permutation(key, max(n_conditions, n_columns))[:n_conditions]
    return places.reshape(n_trees, depth) % n_columns


class TreeWeights(nn.Module):
    """Per tree: (norm, dropout, linear, ReLU) × (layers − 1), then norm, dropout, linear.

    With no layers, w is a weighted sum of the conditions. exp(w) is then a product of one factor
    per condition: a soft "and", as in a leaf of a hard tree.

    A tree's layers are only `depth` wide, too small for a matmul to pay. So the depth axis is a
    Python list of [trees, rows] arrays, and the whole network fuses into elementwise loops.
    """

    n_heads: int
    n_layers: int
    dropout: float

    @nn.compact
    def __call__(self, levels: list[jax.Array], train: bool) -> jax.Array:
        """`depth` arrays of [trees, rows] → w [heads, trees, rows]."""
        depth, n_trees = len(levels), len(levels[0])
        if not self.n_layers:
            start = fan_in_uniform(depth)
            kernel = self.param(
                "kernel", lambda *given: _SUM_GAIN * start(*given), (n_trees, depth, self.n_heads)
            )
            bias = self.param("bias", nn.initializers.zeros, (n_trees, self.n_heads))
            levels = _linear(levels, kernel, bias)
        for index in range(self.n_layers):
            is_last = index == self.n_layers - 1
            layer = declare_layer(self, index, (n_trees, depth, self.n_heads if is_last else depth))
            levels = _normalise(levels)
            if train and self.dropout:
                scaled = [
                    level * layer.scale[:, i, None] + layer.shift[:, i, None]
                    for i, level in enumerate(levels)
                ]
                levels = list(drop(jnp.stack(scaled), self.dropout, self.make_rng("dropout")))
                levels = _linear(levels, layer.kernel, layer.bias)
            else:
                levels = _linear(levels, *layer.merged())
            if not is_last:
                levels = [nn.relu(level) for level in levels]
        return jnp.stack(levels)


def _normalise(levels: list[jax.Array]) -> list[jax.Array]:
    mean = sum(levels) / len(levels)
    centred = [level - mean for level in levels]
    inverse_deviation = jax.lax.rsqrt(sum(c * c for c in centred) / len(levels) + EPSILON)
    return [level * inverse_deviation for level in centred]


def _linear(levels: list[jax.Array], kernel: jax.Array, bias: jax.Array) -> list[jax.Array]:
    return [
        sum((level * kernel[:, i, j, None] for i, level in enumerate(levels)), bias[:, j, None])
        for j in range(kernel.shape[-1])
    ]
