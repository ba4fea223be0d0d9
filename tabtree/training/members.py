"""Training one member of an ensemble at a step, and paying for that member only.

A member's moments and its step count advance only when it trains. With one count for all, Adam's
bias correction would take a member's young moments for old ones, and its steps would be too large.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.training.optimisers import Optimiser


@dataclass(frozen=True)
class Members:
    """In the optimiser's state, an array under `name` has a first axis of members. Any other
    scalar, such as a step count, has a place for each member and a last one for what they share.
    """

    name: str
    size: int

    def draw(self, seed: jax.Array, step: jax.Array) -> jax.Array:
        return jax.random.randint(jax.random.fold_in(jax.random.key(seed), step), (), 0, self.size)

    def take(self, variables: Any, first: jax.Array | int, count: int = 1) -> Any:
        """The variables of a smaller ensemble."""

        def part(path: tuple, array: jax.Array) -> jax.Array:
            is_stacked = self._is_stacked(path, array)
            return jax.lax.dynamic_slice_in_dim(array, first, count) if is_stacked else array

        return jax.tree.map_with_path(part, variables)

    def put(self, variables: Any, of_member: Any, member: jax.Array) -> Any:
        def whole(path: tuple, array: jax.Array, new: jax.Array) -> jax.Array:
            is_stacked = self._is_stacked(path, array)
            return jax.lax.dynamic_update_slice_in_dim(array, new, member, 0) if is_stacked else new

        return jax.tree.map_with_path(whole, variables, of_member)

    def initial_state(self, optimiser: Optimiser, params: Any) -> Any:
        def laid_out(path: tuple, each: jax.Array) -> jax.Array:
            if self._holds(path):
                return each
            return jnp.append(each, each[0]) if each.ndim == 1 else each[0]

        states = jax.vmap(lambda n: optimiser.init(self.take(params, n)))(jnp.arange(self.size))
        return jax.tree.map_with_path(laid_out, states)

    def step(
        self, optimiser: Optimiser, member: jax.Array, state: Any, params: Any, *arguments: Any
    ) -> tuple[Any, Any]:
        """`optimiser.step` for one member's `params`, within the state of all."""
        alone = jax.eval_shape(optimiser.init, params)

        def step_counted_at(place: jax.Array | int) -> tuple[Any, Any]:
            def view(path: tuple, array: jax.Array, one: Any) -> jax.Array:
                return array[member] if self._holds(path) else array if one.ndim else array[place]

            return optimiser.step(jax.tree.map_with_path(view, state, alone), params, *arguments)

        def stored(path: tuple, array: jax.Array, own: jax.Array, shared: jax.Array) -> jax.Array:
            if self._holds(path):
                return array.at[member].set(own)
            return shared if shared.ndim else array.at[member].set(own).at[-1].set(shared)

        # Half of each step is never read, and the compiler drops it.
        (own_state, own), (shared_state, shared) = step_counted_at(member), step_counted_at(-1)
        params = jax.tree.map_with_path(lambda p, a, b: a if self._holds(p) else b, own, shared)
        return jax.tree.map_with_path(stored, state, own_state, shared_state), params

    def adopt(self, saved: Any, fresh: Any) -> Any:
        """A checkpoint's state. Those of version 0.1 have one step count, which is shared out."""

        def adopted(array: np.ndarray, like: Any) -> np.ndarray:
            if array.ndim == 0 and like.ndim:
                return np.append(np.full(self.size, array // self.size), array)
            return array.reshape(like.shape)

        return jax.tree.map(adopted, saved, fresh)

    def _holds(self, path: tuple) -> bool:
        return jax.tree_util.DictKey(self.name) in path

    def _is_stacked(self, path: tuple, array: jax.Array) -> bool:
        return self._holds(path) and array.shape[:1] == (self.size,)
