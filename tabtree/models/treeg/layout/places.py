"""Turning a mask into a list of places, within a compiled program."""

import jax
import jax.numpy as jnp


def true_places(mask: jax.Array, size: int, filler: int) -> jax.Array:
    """Returns the places at which a mask is true, and then `filler`: int [size ≥ len(mask)]."""
    if jax.default_backend() != "cpu":
        return jnp.nonzero(mask, size=size, fill_value=filler)[0]

    # On a CPU a plain loop runs three times as fast, and compiles five times as fast.
    def visit(place: jax.Array, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        count, places = state
        is_true = jax.lax.dynamic_index_in_dim(mask, place, 0, False, allow_negative_indices=False)
        entry = jnp.where(is_true, place, filler)
        places = jax.lax.dynamic_update_index_in_dim(
            places, entry, count, 0, allow_negative_indices=False
        )
        return count + is_true, places

    start = jnp.int32(0), jnp.full(size, filler, jnp.int32)
    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(mask)), visit, start)[1]
