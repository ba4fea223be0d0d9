"""The twin of `thresholds.py` for the CPU. Rows lie on the last axis."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from tabtree.layers.blocks import block_size, map_blocks
from tabtree.models.grove.thresholds import soft_sign


class Cuts(NamedTuple):
    """Holds the terms of z = slope · (x − centre) + shift, each as [trees, depth]."""

    columns: Any  # integers; None in a gradient
    centres: jax.Array
    slopes: jax.Array
    shift: jax.Array

    @classmethod
    def of(cls, variables: dict[str, jax.Array], columns: jax.Array) -> Self:
        """Returns the cuts of the variables of `Thresholds`, with the stretch in the slopes."""
        slopes = variables["slopes"] * (1 + variables["stretch"])
        return cls(jnp.asarray(columns), variables["centres"], slopes, variables["shift"])

    def at(self, values: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns x − centre and z, each as [..., rows], from values [columns, rows]."""
        tested = values.at[self.columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
        distances = tested - self.centres[..., None]
        return distances, self.slopes[..., None] * distances + self.shift[..., None]


def conditions(cuts: Cuts, values: jax.Array) -> list[jax.Array]:
    """Returns z / √(1 + z²), as one array [trees, rows] for each level."""
    levels = (Cuts(*level) for level in zip(*(array.T for array in cuts), strict=True))
    return [soft_sign(level.at(values)[1]) for level in levels]


@jax.custom_vjp
def weighted_sum(kernel: jax.Array, cuts: Cuts, values: jax.Array) -> jax.Array:
    """Returns Σ_level kernel · condition, as [trees, rows], for a kernel [trees, depth].

    This is one loop that stores no condition. Autodiff would keep three arrays for each level, and
    reading them takes longer than computing them again.
    """
    return _forward(kernel, cuts, values)[0]


def _forward(kernel: jax.Array, cuts: Cuts, values: jax.Array) -> tuple[jax.Array, tuple]:
    def of_block(kernel: jax.Array, cuts: Cuts) -> Any:
        return sum(kernel[:, i, None] * level for i, level in enumerate(conditions(cuts, values)))

    return _over_blocks(of_block, kernel, cuts, values.shape[1]), (kernel, cuts, values)


def _backward(saved: tuple, cotangent: jax.Array) -> tuple[jax.Array, Cuts, jax.Array]:
    """Returns the gradients. With q = 1 / √(1 + z²), a condition is z·q, of slope q³ in z."""
    kernel, cuts, values = saved

    def of_block(cotangent: jax.Array, cuts: Cuts) -> list[jax.Array]:
        distances, z = cuts.at(values)
        q = jax.lax.rsqrt(1 + z * z)
        terms = z * q, q**3, q**3 * distances
        return [jnp.einsum("tdr,tr->td", term, cotangent) for term in terms]

    in_kernel, in_z, in_slopes = _over_blocks(of_block, cotangent, cuts, values.shape[1])
    in_cuts = Cuts(None, -cuts.slopes * kernel * in_z, kernel * in_slopes, kernel * in_z)
    # Training never asks for this one, and it is then not compiled.
    in_each = (1 + cuts.at(values)[1] ** 2) ** -1.5 * (kernel * cuts.slopes)[..., None]
    in_values = jnp.zeros_like(values).at[cuts.columns].add(in_each * cotangent[:, None])
    return in_kernel, in_cuts, in_values


weighted_sum.defvjp(_forward, _backward)


def _over_blocks(function: Callable, per_tree: jax.Array, cuts: Cuts, n_rows: int) -> Any:
    """Maps a function over blocks of trees.

    The loop also stops XLA from fusing the conditions into the softmax, where they are slow. A loop
    of one block would be compiled away, so there are several.
    """
    size = block_size(len(per_tree), cuts.columns.shape[1] * n_rows, min_blocks=4)
    return map_blocks(lambda block: function(*block), (per_tree, cuts), size)
