"""Works through an ensemble in blocks of members, so that a block stays in the CPU's cache."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from tabtree._utils.types import PyTree

_MAX_BLOCK_BYTES = 3 * 2**19  # of a block's largest activation; chosen by timing


def block_size(n_members: int, values_per_member: int, min_blocks: int = 1) -> int:
    """Returns the largest divisor of `n_members` whose block fits the cache.

    Args:
        n_members: The size of the ensemble.
        values_per_member: The number of float32 values in one member's largest activation.
        min_blocks: The least number of blocks.
    """
    max_size = max(1, min(n_members // min_blocks, _MAX_BLOCK_BYTES // (4 * values_per_member)))
    return next(size for size in range(max_size, 0, -1) if n_members % size == 0)


def in_blocks(members: PyTree, size: int) -> PyTree:
    """Reshapes every array of a pytree from [members, ...] to [blocks, size, ...]."""
    return jax.tree.map(lambda array: array.reshape(-1, size, *array.shape[1:]), members)


def map_blocks(function: Callable[[PyTree], PyTree], members: PyTree, size: int) -> PyTree:
    """Applies `function` to `size` members at a time, and joins its results to [members, ...]."""
    results = jax.lax.map(function, in_blocks(members, size))
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), results)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def sum_over_blocks(
    loss: Callable[..., jax.Array], shared: PyTree, blocks: PyTree, *block_params: PyTree
) -> jax.Array:
    """Returns the sum over blocks i of `loss(shared, blocks[i], *block_params[i])`.

    Plain autodiff of a scan stores every block's activations and reads them back. Here each block's
    gradient is taken at once, so only one block's activations ever exist.

    Args:
        loss: Gives one block's loss, a scalar.
        shared: Arrays that all blocks read. The sum is differentiable in them.
        blocks: Arrays [blocks, ...] in which it is not differentiable, such as indices.
        *block_params: Arrays [blocks, ...] in which it is differentiable.
    """
    return jax.lax.map(lambda block: loss(shared, *block), (blocks, *block_params)).sum()


@sum_over_blocks.defjvp
def _sum_over_blocks_jvp(loss: Callable[..., jax.Array], primals: tuple, tangents: tuple) -> tuple:
    shared, blocks, *block_params = primals

    def add_block(totals: PyTree, block_and_params: PyTree) -> tuple[PyTree, PyTree]:
        block, params = block_and_params
        gradient = jax.value_and_grad(lambda shared, params: loss(shared, block, *params), (0, 1))
        value, (shared_gradient, block_gradient) = gradient(shared, params)
        return jax.tree.map(jnp.add, totals, (value, shared_gradient)), block_gradient

    zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, shared)
    totals, block_gradients = jax.lax.scan(add_block, zeros, (blocks, block_params))
    value, shared_gradient = totals
    shared_tangent, _, *block_tangents = tangents
    derivatives = jax.tree.map(
        lambda gradient, tangent: jnp.sum(gradient * tangent),
        [shared_gradient, *block_gradients],
        [shared_tangent, *block_tangents],
    )
    return value, sum(jax.tree.leaves(derivatives))
