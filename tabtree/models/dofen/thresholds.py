"""Beyond the paper: each tree owns its conditions, soft thresholds that may test any column."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.modules import cast, make_part
from tabtree.layers.precision import EXACT

SLOPES = (2.0, 50.0)  # they start log-uniform in this range, per deviation of the column
MAX_OBLIQUE_COLUMNS = 256  # columns that an oblique condition reads
CLIP_SIGMAS = 3.0  # deviations, beyond which it counts a value as no larger


def soft_sign(z: jax.Array) -> jax.Array:
    return z * jax.lax.rsqrt(1 + z * z)


def default_mixed(width: int) -> dict[str, jax.Array]:
    ones = jnp.ones(width)
    return {
        "columns": jnp.arange(width),
        "means": 0 * ones,
        "scales": ones,
        "weights": ones / width**0.5,
    }


def mixable(values: jax.Array, fixed: dict[str, jax.Array]) -> jax.Array:
    """u [rows, width]: some columns, standardised, clipped and weighed by their importance."""
    standard = (values[:, fixed["columns"]] - fixed["means"]) * fixed["scales"]
    return jnp.clip(standard, -CLIP_SIGMAS, CLIP_SIGMAS) * fixed["weights"]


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

    An oblique condition has  z = mix · u + offset,  where u are the columns as `mixable` has them.
    """

    cardinalities: tuple[int, ...]
    conditions: Callable[..., nn.Module] | None = None  # a Δ1, to take the thresholds' place
    dtype: Any = None
    oblique: bool = False

    @nn.compact
    def __call__(
        self, numeric: jax.Array, codes: jax.Array | None, columns: jax.Array, train: bool = False
    ) -> jax.Array:
        """`columns` is int [trees, depth]. Gives O: [rows, trees, depth], and then the oblique."""
        values = jnp.asarray(numeric)
        if codes is not None and self.cardinalities:
            positions = self._fixed("positions", jax.random.normal, (sum(self.cardinalities),))
            starts = np.cumsum([0, *self.cardinalities[:-1]])
            values = jnp.concatenate([numeric, positions[codes + starts]], axis=1)
        found = self._on_one_column(values[:, columns], train)
        if not self.oblique:
            return found

        width = min(values.shape[1], MAX_OBLIQUE_COLUMNS)
        fixed = self.variable("structure", "mixed", default_mixed, width).value
        mix = self.param("mix", nn.initializers.normal(0.5), (len(columns), width))
        offset = self.param("offset", nn.initializers.normal(0.25), (len(columns),))
        u, mix, offset = cast(self.dtype, mixable(values, fixed), mix, offset)
        z = jnp.matmul(u, mix.T, precision=EXACT) + offset
        return jnp.concatenate([found, soft_sign(z)[..., None]], axis=2)

    def _on_one_column(self, values: jax.Array, train: bool) -> jax.Array:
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

        shape = values.shape[1:]
        centres = self._fixed("centres", jax.random.normal, shape)
        slopes = self._fixed("slopes", _log_uniform, shape)
        stretch = self.param("stretch", nn.initializers.zeros, shape)
        shift = self.param("shift", nn.initializers.zeros, shape)
        return soft_sign(*cast(self.dtype, slopes * (1 + stretch) * (values - centres) + shift))

    def _fixed(self, name: str, draw: Callable[..., jax.Array], shape: tuple) -> jax.Array:
        start = self.variable("structure", name, lambda: draw(self.make_rng("params"), shape))
        return jnp.asarray(start.value)


def _log_uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    low, high = np.log(SLOPES)
    return jnp.exp(jax.random.uniform(key, shape, minval=low, maxval=high))
