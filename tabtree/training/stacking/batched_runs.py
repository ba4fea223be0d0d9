"""Runs side by side. Each array gains a first axis of lanes, and each program a `vmap`.

The lanes are shared out over the devices, which then exchange nothing. One run needs no such axis,
and spreads its batches' rows over the devices instead.
"""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tabtree.training import devices
from tabtree.training.stacking.constants import Path, floats_in, traced_dropout, with_floats
from tabtree.training.steps import Program

_AXIS = "runs"


def lanes_for(programs: Sequence[Program]) -> "OneLane":
    return OneLane(programs[0]) if len(programs) == 1 else Lanes(programs)


class OneLane:
    def __init__(self, program: Program) -> None:
        self.program = program

    def context(self) -> contextlib.AbstractContextManager:
        """Needed around all that touches a device."""
        return devices.data_parallel()

    def join(self, trees: Sequence[Any], fill: int = 0) -> Any:
        """From each run's arrays on the host, to all runs' on the devices. `fill` pads them."""
        return devices.to_devices(trees[0])

    def join_for_a_call(self, trees: Sequence[Any]) -> Any:
        """As `join`. One run's arrays can travel with the call, which is quicker."""
        return trees[0]

    def share(self, tree: Any) -> Any:
        """Arrays that all runs read."""
        return devices.to_devices(tree)

    def lane(self, tree: Any, place: int) -> Any:
        """One run's part of arrays that were fetched."""
        return tree

    def call(self, function: Callable, shared: Any, *own: Any) -> Any:
        """`function(program, shared, *own)` for each run. It is compiled, with a static program."""
        return function(self.program, shared, *own)

    def choose(self, takes_new: Sequence[bool], new: Any, old: Any) -> Any:
        return new if takes_new[0] else old


class Lanes(OneLane):
    def __init__(self, programs: Sequence[Program]) -> None:
        self._mesh = devices.mesh(jax.local_devices()[: len(programs)], _AXIS)
        self._n_spare = -len(programs) % self._mesh.size  # copies of the first, to even them out
        floats = list(map(floats_in, programs))
        paths = [path for path in floats[0] if len({own[path] for own in floats}) > 1]
        self._floats = self.join([{p: np.float32(own[p]) for p in paths} for own in floats])
        super().__init__(with_floats(programs[0], dict.fromkeys(paths, 0.0)))

    def context(self) -> contextlib.AbstractContextManager:
        return contextlib.nullcontext()

    def join(self, trees: Sequence[Any], fill: int = 0) -> Any:
        trees = [*trees, *[trees[0]] * self._n_spare]
        joined = jax.tree.map(partial(_padded_stack, fill), *trees)
        return jax.device_put(joined, NamedSharding(self._mesh, PartitionSpec(_AXIS)))

    def join_for_a_call(self, trees: Sequence[Any]) -> Any:
        return self.join(trees)

    def share(self, tree: Any) -> Any:
        return jax.device_put(tree, NamedSharding(self._mesh, PartitionSpec()))

    def lane(self, tree: Any, place: int) -> Any:
        return jax.tree.map(lambda array: array[place, ...], tree)

    def call(self, function: Callable, shared: Any, *own: Any) -> Any:
        plain = inspect.unwrap(function)
        return side_by_side(plain, self.program, self._mesh, shared, self._floats, *own)

    def choose(self, takes_new: Sequence[bool], new: Any, old: Any) -> Any:
        return _choose(self.join(list(map(np.bool_, takes_new))), new, old)


@partial(jax.jit, static_argnums=(0, 1, 2))
def side_by_side(function: Callable, program: Program, mesh: Mesh, shared: Any, *own: Any) -> Any:
    def one_run(shared: Any, own: tuple) -> Any:
        return with_traced_floats(function, program, shared, *own)

    each = jax.vmap(one_run, (None, 0))
    if mesh.size > 1:
        whole, split = PartitionSpec(), PartitionSpec(_AXIS)
        each = jax.shard_map(
            each, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False
        )
    return each(shared, own)


def with_traced_floats(
    function: Callable, program: Program, shared: Any, floats: dict[Path, jax.Array], *own: Any
) -> Any:
    with traced_dropout():
        return function(with_floats(program, floats), shared, *own)


@jax.jit
def _choose(takes_new: jax.Array, new: Any, old: Any) -> Any:
    return jax.tree.map(partial(jax.vmap(jnp.where), takes_new), new, old)


def _padded_stack(fill: int, *arrays: Any) -> Any:
    if isinstance(arrays[0], jax.Array):  # a random key, which NumPy cannot hold
        return jnp.stack(arrays)
    shape = map(max, zip(*map(np.shape, arrays), strict=True))
    stack: Any = np.full((len(arrays), *shape), fill, np.asarray(arrays[0]).dtype)
    for place, array in enumerate(arrays):
        stack[place, ...][*map(slice, np.shape(array)), ...] = array
    return stack
