"""The conditions that each tree of a Grove owns: soft thresholds, and one oblique condition."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from tabtree.layers.modules import cast, make_part
from tabtree.layers.precision import EXACT

SLOPE_RANGE = (2.0, 50.0)  # slopes start log-uniform in it, per standard deviation of the column
MAX_OBLIQUE_COLUMNS = 256
CLIP_SIGMAS = 3.0  # an oblique condition clips each column at so many standard deviations


def soft_sign(z: jax.Array) -> jax.Array:
    """Returns z / √(1 + z²)."""
    return z * jax.lax.rsqrt(1 + z * z)


def oblique_inputs(values: jax.Array, mixed: dict[str, jax.Array]) -> jax.Array:
    """Returns u, the columns that the oblique conditions mix, as [rows, width].

    Args:
        values: All columns, as [rows, columns].
        mixed: The chosen `columns`, with the `means` and `scales` that standardise them and the
            `weights` that favour the important ones. Each is [width].
    """
    standardised = (values[:, mixed["columns"]] - mixed["means"]) * mixed["scales"]
    return jnp.clip(standardised, -CLIP_SIGMAS, CLIP_SIGMAS) * mixed["weights"]


def spread_columns(key: jax.Array, n_trees: int, depth: int, n_columns: int) -> jax.Array:
    """Draws a column for each threshold, all columns equally often, as [trees, depth]."""
    n_conditions = n_trees * depth
    places = jax.random.permutation(key, max(n_conditions, n_columns))[:n_conditions]
    return places.reshape(n_trees, depth) % n_columns


class Thresholds(nn.Module):
    """Computes each tree's conditions, `soft_sign(z)`.

    A threshold has z = slope · (1 + stretch) · (x − centre) + shift. `slopes` and `centres` are
    fixed. `stretch` and `shift` train from zero, so one learning rate suits sharp and soft
    conditions alike, and weight decay pulls each back to where it began. A category's x is its
    fixed entry in `positions`. An oblique condition has z = mix · u + offset.

    Attributes:
        cardinalities: The number of codes in each categorical column.
        oblique: Whether each tree has an oblique condition after its thresholds.
        conditions: A user's Δ1 to take the thresholds' place. Each tree gets its own copy, with
            one condition for each column that it tests.
        dtype: The type of the computation. Parameters stay float32.
    """

    cardinalities: tuple[int, ...]
    oblique: bool = False
    conditions: Callable[..., nn.Module] | None = None
    dtype: DTypeLike | None = None

    @nn.compact
    def __call__(
        self, numeric: jax.Array, codes: jax.Array | None, columns: jax.Array, train: bool = False
    ) -> jax.Array:
        """Returns O, the conditions of each tree.

        Args:
            numeric: The numeric columns, as [rows, n_numeric].
            codes: The codes of any categorical columns, as [rows, columns].
            columns: The column that each threshold tests, as [trees, depth].
            train: Passed on to a user's `conditions`.

        Returns:
            An array [rows, trees, depth], or with `oblique` [rows, trees, depth + 1].
        """
        values = jnp.asarray(numeric)
        if codes is not None and self.cardinalities:
            positions = self._fixed("positions", jax.random.normal, (sum(self.cardinalities),))
            starts = np.cumsum([0, *self.cardinalities[:-1]])
            values = jnp.concatenate([numeric, positions[codes + starts]], axis=1)
        thresholds = self._on_single_columns(values[:, columns], train)
        if not self.oblique:
            return thresholds

        width = min(values.shape[1], MAX_OBLIQUE_COLUMNS)
        mixed = self.variable("structure", "mixed", _first_columns, width).value
        mix = self.param("mix", nn.initializers.normal(0.5), (len(columns), width))
        offset = self.param("offset", nn.initializers.normal(0.25), (len(columns),))
        u, mix, offset = cast(self.dtype, oblique_inputs(values, mixed), mix, offset)
        z = jnp.matmul(u, mix.T, precision=EXACT) + offset
        return jnp.concatenate([thresholds, soft_sign(z)[..., None]], axis=2)

    def _on_single_columns(self, values: jax.Array, train: bool) -> jax.Array:
        """Maps the tested values [rows, trees, depth] to conditions of the same shape."""
        if self.conditions is not None:
            for_each_tree = nn.vmap(
                lambda part, tree_values: part(tree_values, train),
                in_axes=1,
                out_axes=1,
                variable_axes={True: 0},
                split_rngs={True: True},
            )
            part = make_part(self.conditions, n_conditions=1, dtype=self.dtype, name="conditions")
            return for_each_tree(part, values).reshape(values.shape)

        shape = values.shape[1:]
        centres = self._fixed("centres", jax.random.normal, shape)
        slopes = self._fixed("slopes", _log_uniform, shape)
        stretch = self.param("stretch", nn.initializers.zeros, shape)
        shift = self.param("shift", nn.initializers.zeros, shape)
        return soft_sign(*cast(self.dtype, slopes * (1 + stretch) * (values - centres) + shift))

    def _fixed(self, name: str, draw: Callable[..., jax.Array], shape: tuple) -> jax.Array:
        variable = self.variable("structure", name, lambda: draw(self.make_rng("params"), shape))
        return jnp.asarray(variable.value)


def _first_columns(width: int) -> dict[str, jax.Array]:
    """Returns the `mixed` of `oblique_inputs` for the first columns, taken to be standardised."""
    ones = jnp.ones(width)
    return {
        "columns": jnp.arange(width),
        "means": 0 * ones,
        "scales": ones,
        "weights": ones / width**0.5,
    }


def _log_uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    low, high = np.log(SLOPE_RANGE)
    return jnp.exp(jax.random.uniform(key, shape, minval=low, maxval=high))
