"""One soft tree. Rows lie on the last axis.

Level l has 2ˡ nodes, and the tree's arrays hold the levels one after another. Node j of level l
has the children j (left) and j + 2ˡ (right), so each level is two contiguous halves. Bit l of a
leaf's number is therefore 1 if its path turns right at level l.
"""

import jax
import jax.numpy as jnp

from tabtree.layers.matmul import matmul

# Left alone, XLA fuses the levels and computes the lower ones again for each level above them.
_keep = jax.lax.optimization_barrier


def split_functions(kernel: jax.Array, bias: jax.Array, features: jax.Array) -> list[jax.Array]:
    """f_n for each level, [2ˡ, rows]. A row goes left with the chance d_n = σ(f_n).

    `kernel` is [nodes, features] and `features` is [features, rows].
    """
    # With the bias as one more column, its gradient comes from the same product.
    weights = jnp.column_stack([kernel, bias])
    inputs = jnp.pad(features, ((0, 1), (0, 0)), constant_values=1)
    starts = [2**level - 1 for level in range(1, len(kernel).bit_length())]
    return [matmul(level, inputs) for level in jnp.split(weights, starts)]


def leaf_probabilities(levels: list[jax.Array]) -> jax.Array:
    """μ_l = Π d_n over the left turns on the way to l, times Π (1 − d_n) over the right turns."""
    reach = jnp.ones_like(levels[0])
    for level in levels:
        left = _keep(reach * jax.nn.sigmoid(level))
        reach = _keep(jnp.concatenate([left, reach - left]))
    return reach  # [leaves, rows]


def expected_value(levels: list[jax.Array], values: jax.Array) -> jax.Array:
    """Σ_l μ_l · values_l for values [leaves, rows], summed from the leaves up, with no μ.

    Every step is a weighted mean, so the result is never below the least value, however deep the
    tree and however saturated its gates.
    """
    for level in reversed(levels):
        left, right = jnp.split(values, 2)
        gate = _keep(jax.nn.sigmoid(level))
        values = _keep(gate * left + (1 - gate) * right)
    return values[0]


def hard_leaves(levels: list[jax.Array]) -> jax.Array:
    """The leaf of each row if it always takes the likelier side: int [rows]."""
    place = jnp.zeros(levels[0].shape[1], jnp.int32)
    for level in levels:
        place += len(level) * (jnp.take_along_axis(level, place[None], axis=0)[0] < 0)
    return place
