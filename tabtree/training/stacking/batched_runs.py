"""Places the arrays of one or more runs on the devices, and calls compiled functions on them.

With several runs, each array gains a first axis of runs, and each function a `vmap` over it. The
runs are shared out over the devices, which then exchange nothing. A single run needs no such axis,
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

from tabtree._utils.types import PyTree
from tabtree.training import devices
from tabtree.training.stacking.constants import FieldPath, floats_in, traced_dropout, with_floats
from tabtree.training.steps import Program

_AXIS = "runs"


class SingleRun:
    """Serves a stack of one run, whose arrays and calls stay as they are."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def device_context(self) -> contextlib.AbstractContextManager:
        """Returns the context that must surround all work on the devices."""
        return devices.data_parallel()

    def put_per_run(self, trees: Sequence[PyTree], fill: int = 0) -> PyTree:
        """Sends each run's arrays to the devices. `fill` pads those that differ in size."""
        return devices.to_devices(trees[0])

    def put_shared(self, tree: PyTree) -> PyTree:
        """Sends arrays that all runs read to the devices."""
        return devices.to_devices(tree)

    def as_argument(self, trees: Sequence[PyTree]) -> PyTree:
        """Readies each run's arrays for `call`. A single run's travel with the call itself."""
        return trees[0]

    def call(self, function: Callable, shared: PyTree, *per_run: PyTree) -> PyTree:
        """Returns the compiled `function(program, shared, *per_run)` of every run."""
        return function(self.program, shared, *per_run)

    def select(self, takes_new: Sequence[bool], new: PyTree, old: PyTree) -> PyTree:
        """Returns the arrays of `new` for the runs that take them, and of `old` for the others."""
        return new if takes_new[0] else old

    def of_run(self, tree: PyTree, index: int) -> PyTree:
        """Returns one run's part of arrays that have been fetched to the host."""
        return tree


class BatchedRuns(SingleRun):
    """Serves a stack of several runs, whose programs differ at most in their floats."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self._mesh = devices.mesh(jax.local_devices()[: len(programs)], _AXIS)
        # Copies of the first run give each device the same number.
        self._n_copies = -len(programs) % self._mesh.size
        floats = list(map(floats_in, programs))
        varying = [path for path in floats[0] if len({run[path] for run in floats}) > 1]
        self._floats = self.put_per_run(
            [{p: np.float32(run[p]) for p in varying} for run in floats]
        )
        super().__init__(with_floats(programs[0], dict.fromkeys(varying, 0.0)))

    def device_context(self) -> contextlib.AbstractContextManager:
        """Returns an empty context, since the arrays themselves say where they lie."""
        return contextlib.nullcontext()

    def put_per_run(self, trees: Sequence[PyTree], fill: int = 0) -> PyTree:
        """Stacks the runs' arrays, padded with `fill`, and splits them over the devices."""
        trees = [*trees, *[trees[0]] * self._n_copies]
        stacked = jax.tree.map(partial(_padded_stack, fill), *trees)
        return jax.device_put(stacked, NamedSharding(self._mesh, PartitionSpec(_AXIS)))

    def put_shared(self, tree: PyTree) -> PyTree:
        """Gives each device a copy of arrays that all runs read."""
        return jax.device_put(tree, NamedSharding(self._mesh, PartitionSpec()))

    def as_argument(self, trees: Sequence[PyTree]) -> PyTree:
        """Readies each run's arrays for `call`, by sending them to the devices."""
        return self.put_per_run(trees)

    def call(self, function: Callable, shared: PyTree, *per_run: PyTree) -> PyTree:
        """Returns `function(program, shared, *per_run)` of every run, stacked."""
        uncompiled = inspect.unwrap(function)
        return vmap_over_runs(uncompiled, self.program, self._mesh, shared, self._floats, *per_run)

    def select(self, takes_new: Sequence[bool], new: PyTree, old: PyTree) -> PyTree:
        """Returns the arrays of `new` for the runs that take them, and of `old` for the others."""
        return _select(self.put_per_run(list(map(np.bool_, takes_new))), new, old)

    def of_run(self, tree: PyTree, index: int) -> PyTree:
        """Returns one run's part of arrays that have been fetched to the host."""
        return jax.tree.map(lambda array: array[index, ...], tree)


@partial(jax.jit, static_argnums=(0, 1, 2))
def vmap_over_runs(
    function: Callable, program: Program, mesh: Mesh, shared: PyTree, *per_run: PyTree
) -> PyTree:
    """Maps `call_with_floats` over the first axis of `per_run`, which is split over the mesh."""

    def one_run(shared: PyTree, arguments: tuple) -> PyTree:
        return call_with_floats(function, program, shared, *arguments)

    all_runs = jax.vmap(one_run, (None, 0))
    if mesh.size > 1:
        replicated, split = PartitionSpec(), PartitionSpec(_AXIS)
        all_runs = jax.shard_map(
            all_runs, mesh=mesh, in_specs=(replicated, split), out_specs=split, check_vma=False
        )
    return all_runs(shared, per_run)


def call_with_floats(
    function: Callable,
    program: Program,
    shared: PyTree,
    floats: dict[FieldPath, jax.Array],
    *arguments: PyTree,
) -> PyTree:
    """Returns `function(program, shared, *arguments)`, with traced floats put in the program."""
    with traced_dropout():
        return function(with_floats(program, floats), shared, *arguments)


@jax.jit
def _select(takes_new: jax.Array, new: PyTree, old: PyTree) -> PyTree:
    return jax.tree.map(partial(jax.vmap(jnp.where), takes_new), new, old)


def _padded_stack(fill: int, *arrays: np.ndarray | jax.Array) -> np.ndarray | jax.Array:
    if isinstance(arrays[0], jax.Array):  # a random key, which NumPy cannot hold
        return jnp.stack(arrays)
    shape = map(max, zip(*map(np.shape, arrays), strict=True))
    stacked: Any = np.full((len(arrays), *shape), fill, np.asarray(arrays[0]).dtype)
    for index, array in enumerate(arrays):
        stacked[index, ...][*map(slice, np.shape(array)), ...] = array
    return stacked
