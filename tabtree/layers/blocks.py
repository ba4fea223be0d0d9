"""Summing a loss over blocks of an ensemble, so that each block's work stays in the CPU's cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

_CPU_BLOCK_BYTES = 3 * 2**19  # of a block's largest activation; found by timing
_ACCELERATOR_BLOCK_BYTES = 2**29


def block_size(n_members: int, values_per_member: int) -> int:
    """The largest divisor of `n_members` whose float32 activations fit the device's budget."""
    on_cpu = jax.default_backend() == "cpu"
    budget = _CPU_BLOCK_BYTES if on_cpu else _ACCELERATOR_BLOCK_BYTES
    most = min(n_members, max(1, budget // (4 * values_per_member)))
    return next(size for size in range(most, 0, -1) if n_members % size == 0)


def in_blocks(members: Any, size: int) -> Any:
    """[members, ...] → [blocks, size, ...], for every array of a pytree."""
    return jax.tree.map(lambda array: array.reshape(-1, size, *array.shape[1:]), members)


def sum_over_blocks(
    loss: Callable[..., jax.Array], shared: Any, blocks: Any, *own: Any
) -> jax.Array:
    """Σ loss(shared, block, *own) over the leading axis of `blocks` and of `own`.

    It can be differentiated once, in `shared` and `own`. Plain autodiff of a scan stores every
    block's activations and reads them back. Here each block's gradient is taken at once, so only
    one block's activations ever exist.
    """
    fixed_shared, fixed_own = fixed = jax.lax.stop_gradient((shared, own))

    def add_block(totals: Any, step: Any) -> tuple[Any, Any]:
        block, own = step
        of_block = jax.value_and_grad(lambda shared, own: loss(shared, block, *own), (0, 1))
        value, (in_shared, in_own) = of_block(fixed_shared, own)
        return jax.tree.map(jnp.add, totals, (value, in_shared)), in_own

    zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, fixed_shared)
    (value, in_shared), in_own = jax.lax.scan(add_block, zeros, (blocks, fixed_own))
    # Adds zero to the value, and gives it the gradient found above.
    gradient = in_shared, in_own
    slopes = jax.tree.map(lambda g, x, x0: jnp.sum(g * (x - x0)), gradient, (shared, own), fixed)
    return value + sum(jax.tree.leaves(slopes))
