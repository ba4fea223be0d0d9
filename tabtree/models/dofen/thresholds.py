"""Beyond the paper: each tree owns its conditions, soft thresholds that may test any column."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.modules import cast, make_part

SLOPES = (2.0, 50.0)  # they start log-uniform in this range, per deviation of the column


def spread_columns(key: jax.Array, n_trees: int, depth: int, n_columns: int) -> jax.Array:
    """int [trees, depth]: columns at random, all equally often."""
    n_conditions = n_trees * depth
    places = jax.random.permutation(key, max(n_conditions, n_columns))[:n_conditions]
    return places.reshape(n_trees, depth) % n_columns


class Thresholds(nn.Module):
    """z / √(1 + z²), where  z = slope · (1 + stretch) · (x − centre) + shift.

    `slopes` and `centres` are fixed. `stretch` and `shift` train from zero, so one learning rate
    suits sharp and soft conditions alike, and weight decay pulls each back to where it began.
    A category's x is its fixed entry in `positions`.
    """

    cardinalities: tuple[int, ...]
    conditions: Callable[..., nn.Module] | None = None  # a Δ1, to take the thresholds' place
    dtype: Any = None

    @nn.compact
    def __call__(
        self, numeric: jax.Array, codes: jax.Array | None, columns: jax.Array, train: bool = False
    ) -> jax.Array:
        """`columns` is int [trees, depth]. Gives O: [rows, trees, depth]."""
        values = numeric
        if codes is not None and self.cardinalities:
            positions = self._fixed("positions", jax.random.normal, (sum(self.cardinalities),))
            starts = np.cumsum([0, *self.cardinalities[:-1]])
            values = jnp.concatenate([numeric, positions[codes + starts]], axis=1)
        values = jnp.asarray(values)[:, columns]

        if self.conditions is not None:  # each tree gets its own, with one condition per column
            each = nn.vmap(
                lambda part, own: part(own, train),
                in_axes=1,
                out_axes=1,
                variable_axes={True: 0},
                split_rngs={True: True},
            )
            part = make_part(self.conditions, n_conditions=1, dtype=self.dtype, name="conditions")
            return each(part, values).reshape(values.shape)

        centres = self._fixed("centres", jax.random.normal, columns.shape)
        slopes = self._fixed("slopes", _log_uniform, columns.shape)
        stretch = self.param("stretch", nn.initializers.zeros, columns.shape)
        shift = self.param("shift", nn.initializers.zeros, columns.shape)
        (z,) = cast(self.dtype, slopes * (1 + stretch) * (values - centres) + shift)
        return z * jax.lax.rsqrt(1 + z * z)

    def _fixed(self, name: str, draw: Callable[..., jax.Array], shape: tuple) -> jax.Array:
        start = self.variable("structure", name, lambda: draw(self.make_rng("params"), shape))
        return jnp.asarray(start.value)


def _log_uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    low, high = np.log(SLOPES)
    return jnp.exp(jax.random.uniform(key, shape, minval=low, maxval=high))
