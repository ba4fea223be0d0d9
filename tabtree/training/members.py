"""Trains one member of an ensemble at a step, at the cost of that member alone.

dNDF trains its trees so. A member's moments and its step count advance only when it trains. With
one count for all, Adam's bias correction would take a member's young moments for old ones, and its
steps would be too large.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.training.optimisers import Optimiser

_SHARED = -1  # the index of the shared parameters' step count, after those of the members


@dataclass(frozen=True)
class Members:
    """Picks one member out of an ensemble's variables and optimiser state, and puts it back.

    In the optimiser's state, an array under `name` has a first axis of members. Any other scalar,
    such as a step count, becomes a vector: an entry for each member, and a last one for the
    parameters that they share.

    Attributes:
        name: The key under which the members' variables lie, stacked on their first axis.
        size: The number of members.
    """

    name: str
    size: int

    def draw(self, seed: jax.Array, step: jax.Array) -> jax.Array:
        """Returns the index of the member that trains at this step."""
        return jax.random.randint(jax.random.fold_in(jax.random.key(seed), step), (), 0, self.size)

    def take(self, variables: PyTree, first: jax.Array | int, count: int = 1) -> PyTree:
        """Returns the variables of a smaller ensemble: `count` members, from `first` on."""

        def take_slice(path: tuple, array: jax.Array) -> jax.Array:
            is_stacked = self._is_stacked(path, array)
            return jax.lax.dynamic_slice_in_dim(array, first, count) if is_stacked else array

        return jax.tree.map_with_path(take_slice, variables)

    def put(self, variables: PyTree, member_variables: PyTree, member: jax.Array) -> PyTree:
        """Returns the ensemble's variables, with one member's and the shared ones replaced."""

        def put_slice(path: tuple, array: jax.Array, new: jax.Array) -> jax.Array:
            is_stacked = self._is_stacked(path, array)
            return jax.lax.dynamic_update_slice_in_dim(array, new, member, 0) if is_stacked else new

        return jax.tree.map_with_path(put_slice, variables, member_variables)

    def initial_state(self, optimiser: Optimiser, params: PyTree) -> PyTree:
        """Returns the optimiser's state for all members, before the first step."""

        def arrange(path: tuple, by_member: jax.Array) -> jax.Array:
            if self._is_members(path):
                return by_member
            return jnp.append(by_member, by_member[0]) if by_member.ndim == 1 else by_member[0]

        states = jax.vmap(lambda n: optimiser.init(self.take(params, n)))(jnp.arange(self.size))
        return jax.tree.map_with_path(arrange, states)

    def step(
        self, optimiser: Optimiser, member: jax.Array, state: PyTree, params: PyTree, *rest: Any
    ) -> tuple[PyTree, PyTree]:
        """Takes `optimiser.step(state, params, *rest)` for one member, within the state of all."""
        state_of_one = jax.eval_shape(optimiser.init, params)

        def step_with_count(index: jax.Array | int) -> tuple[PyTree, PyTree]:
            def view(path: tuple, array: jax.Array, of_one: jax.ShapeDtypeStruct) -> jax.Array:
                if self._is_members(path):
                    return array[member]
                return array if of_one.ndim else array[index]

            return optimiser.step(jax.tree.map_with_path(view, state, state_of_one), params, *rest)

        def merge_params(path: tuple, of_member: jax.Array, shared: jax.Array) -> jax.Array:
            return of_member if self._is_members(path) else shared

        def merge_state(
            path: tuple, array: jax.Array, of_member: jax.Array, shared: jax.Array
        ) -> jax.Array:
            if self._is_members(path):
                return array.at[member].set(of_member)
            if shared.ndim:
                return shared
            return array.at[member].set(of_member).at[_SHARED].set(shared)

        # Half of each step is never read, and the compiler drops it.
        member_state, member_params = step_with_count(member)
        shared_state, shared_params = step_with_count(_SHARED)
        new_params = jax.tree.map_with_path(merge_params, member_params, shared_params)
        return jax.tree.map_with_path(merge_state, state, member_state, shared_state), new_params

    def migrate(self, saved: PyTree, fresh: PyTree) -> PyTree:
        """Returns a checkpoint's optimiser state, laid out as `fresh` is.

        Those of version 0.1 may have one step count, which is shared out among the members.
        """

        def migrate_array(array: np.ndarray, like: np.ndarray) -> np.ndarray:
            if array.ndim == 0 and like.ndim:
                return np.append(np.full(self.size, array // self.size), array)
            return array.reshape(like.shape)

        return jax.tree.map(migrate_array, saved, fresh)

    def _is_members(self, path: tuple) -> bool:
        return jax.tree_util.DictKey(self.name) in path

    def _is_stacked(self, path: tuple, array: jax.Array) -> bool:
        return self._is_members(path) and array.shape[:1] == (self.size,)
