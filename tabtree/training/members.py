"""Training one member of an ensemble at a step, and paying for that member only."""

from collections.abc import Callable
from typing import Any

import jax


def on_one_member(step: Callable, name: str, n_members: int, seed: jax.Array) -> Callable:
    """Wraps a scan's step so that it sees, and changes, one random slice of what is under `name`.

    The optimiser's moments mirror the parameters' names, so they are sliced alike.
    """

    def is_inside(path: tuple) -> bool:
        return jax.tree_util.DictKey(name) in path

    def narrowed_step(whole: Any, plan: Any) -> tuple[Any, Any]:
        member = jax.random.randint(
            jax.random.fold_in(jax.random.key(seed), plan.numbers), (), 0, n_members
        )

        def take(path: tuple, array: jax.Array) -> jax.Array:
            return jax.lax.dynamic_slice_in_dim(array, member, 1) if is_inside(path) else array

        def put(path: tuple, array: jax.Array, new: jax.Array) -> jax.Array:
            return (
                jax.lax.dynamic_update_slice_in_dim(array, new, member, 0)
                if is_inside(path)
                else new
            )

        part, result = step(jax.tree.map_with_path(take, whole), plan)
        return jax.tree.map_with_path(put, whole, part), result

    return narrowed_step
