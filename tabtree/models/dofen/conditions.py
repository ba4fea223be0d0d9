"""Δ1, condition generation: every column gives its own soft conditions."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.models.dofen.layers import normalise


class NumericConditions(nn.Module):
    """sigmoid(w·x + b): a soft threshold on one column."""

    n_conditions: int
    n_layers: int

    @nn.compact
    def __call__(self, numeric: jax.Array) -> jax.Array:
        """[rows, columns] → [columns, conditions, rows]."""
        return _per_column_network(self, numeric.T[:, None, :])


class CategoricalConditions(nn.Module):
    """An embedding, a layer norm, then a linear map and a sigmoid."""

    cardinalities: tuple[int, ...]  # code 0 of each column is the unknown category
    n_conditions: int
    n_layers: int

    @nn.compact
    def __call__(self, codes: jax.Array) -> jax.Array:
        """int [rows, columns] → [columns, conditions, rows]."""
        starts = np.cumsum([0, *self.cardinalities[:-1]])

        def initialise(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            # The unknown slot may never train, so it starts neutral and not at random.
            return jax.random.normal(key, shape).at[starts].set(0)

        table = self.param("embedding", initialise, (sum(self.cardinalities), self.n_conditions))
        shape = (len(self.cardinalities), self.n_conditions)
        scale = self.param("scale", nn.initializers.ones, shape)
        shift = self.param("shift", nn.initializers.zeros, shape)
        embedded = (
            normalise(jnp.asarray(table)[codes + starts]) * scale + shift
        )  # [rows, columns, conditions]
        return _per_column_network(self, embedded.transpose(1, 2, 0))


def _per_column_network(
    module: NumericConditions | CategoricalConditions, hidden: jax.Array
) -> jax.Array:
    """[columns, inputs, rows] → [columns, conditions, rows], with separate weights per column."""
    for index in range(module.n_layers):
        n_columns, n_in, _ = hidden.shape
        shape = (n_columns, n_in, module.n_conditions)
        kernel = module.param(f"kernel_{index}", fan_in_uniform(n_in), shape)
        bias = module.param(f"bias_{index}", fan_in_uniform(n_in), (n_columns, shape[-1]))
        if index:
            hidden = nn.relu(hidden)
        if n_in == 1:  # as a product this fuses with the sigmoid; as a matmul it would not
            hidden = kernel[:, 0, :, None] * hidden
        else:
            hidden = jnp.einsum("cio,cir->cor", kernel, hidden)
        hidden = hidden + bias[..., None]
    return nn.sigmoid(hidden)
