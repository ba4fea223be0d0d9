"""Predicts with fitted models whose arrays stay on the device, and with a bag as one program.

Every row is computed in a block of one size, whatever the number of rows. XLA rounds otherwise for
another shape, so only then is a row's value the same to the last bit, alone or among others. A
single row pays for a whole block. On a CPU the block is therefore as short as the model is costly,
and a loop within the program runs as many blocks as there are rows for.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.data.encoding.layout import Arrays, Encoded
from tabtree.training.batches import gather, length_of
from tabtree.training.objective import Objective, apply_to_chunk
from tabtree.training.prediction import CHUNK_ROWS, chunks, collect, map_chunks
from tabtree.training.stacking import threads
from tabtree.training.stacking.jax_settings import JaxSettings

Predict: TypeAlias = Callable[[Encoded], np.ndarray]  # from encoded rows to [rows, outputs]

_MAX_BLOCK_COST = 2**23  # about half a millisecond of a core
_MIN_BLOCK_ROWS = 8  # one vector register
_MIN_THREAD_ROWS = 1024


class Forward(NamedTuple):
    """Holds one fitted model as a pure JAX function and its arguments.

    Attributes:
        function: Maps `static`, `variables` and encoded rows to [rows, outputs].
        static: What is compiled in, such as an `Objective`. Equal ones share a compilation.
        variables: The arrays that the function reads.
        cost: About how many multiply-adds a row takes. None counts one for each value in
            `variables`. With 0, the blocks stay as long as a chunk.
    """

    function: Callable[[Any, Any, Arrays], jax.Array]
    static: Hashable
    variables: PyTree
    cost: int | None = None

    @classmethod
    def of(cls, objective: Objective, variables: PyTree) -> Self:
        """Returns the forward pass that an objective's `outputs` is."""
        return cls(type(objective).outputs, objective.without_noise(), variables)

    def over_rows(self, inputs: Arrays) -> np.ndarray:
        """Returns [rows, outputs] for encoded rows, without preparing anything for later calls."""
        if isinstance(jax.tree.leaves(inputs)[0], jax.core.Tracer):  # the model is being exported
            variables = jax.tree.map(jnp.asarray, self.variables)
            return self.function(self.static, variables, inputs)  # type: ignore[return-value]
        return map_chunks(_of_chunk(self), inputs, CHUNK_ROWS)


def mean_of(forwards: Sequence[Forward]) -> Predict:
    """Returns a function from encoded rows to the mean of these models' outputs.

    Its first call puts their arrays on the device. Models that agree in all but their arrays'
    values run as one program.
    """
    block_rows = _block_rows(sum(map(_cost, forwards)))
    groups = [_Group(members, block_rows) for members in groups_of(forwards)]

    def predict(inputs: Arrays) -> np.ndarray:
        return np.sum([group.total(inputs) for group in groups], axis=0) / len(forwards)

    return partial(on_all_cores, predict)


def groups_of(forwards: Sequence[Forward]) -> list[list[Forward]]:
    """Groups the models that agree in all but their arrays' values."""
    alike: dict[Hashable, list[Forward]] = defaultdict(list)
    for forward in forwards:
        leaves, structure = jax.tree.flatten(forward.variables)
        shapes = tuple(map(np.shape, leaves))
        alike[forward.function, forward.static, structure, shapes].append(forward)
    return list(alike.values())


def shared_and_stacked(
    group: Sequence[Forward],
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """Returns, by place among the leaves, the arrays that a group shares and the others stacked."""
    shared, stacked = {}, {}
    by_model = [jax.tree.leaves(member.variables) for member in group]
    for place, (first, *others) in enumerate(zip(*by_model, strict=True)):
        if all(np.array_equal(first, other) for other in others):
            shared[place] = first
        else:
            stacked[place] = np.stack([first, *others])
    return shared, stacked


def on_all_cores(predict: Predict, inputs: Arrays) -> np.ndarray:
    """Returns `predict(inputs)`. On a CPU, each core takes its own share of many rows."""
    n_rows = length_of(inputs)
    if n_rows <= _MIN_THREAD_ROWS or not threads.suit_the_devices() or threads.n_cores() == 1:
        return predict(inputs)
    settings = JaxSettings.current()  # they belong to the caller's thread
    size = math.ceil(n_rows / threads.n_cores() / CHUNK_ROWS) * CHUNK_ROWS

    def predict_share(start: int) -> np.ndarray:
        with settings.applied():
            return predict(gather(inputs, slice(start, start + size)))

    with ThreadPoolExecutor(threads.n_cores()) as pool:
        return np.concatenate(list(pool.map(predict_share, range(0, n_rows, size))))


def _of_chunk(forward: Forward) -> Callable[[Arrays], jax.Array]:
    """Returns the compiled function of one chunk, with the variables put on the device."""
    on_device = jax.device_put(forward.variables)
    return partial(apply_to_chunk, forward.function, forward.static, on_device)


def _cost(forward: Forward) -> int:
    if forward.cost is not None:
        return forward.cost
    return sum(map(np.size, jax.tree.leaves(forward.variables)))


def _block_rows(cost: int) -> int:
    """Returns the longest block, a power of two, that a single row can afford."""
    n_rows = CHUNK_ROWS
    while n_rows > _MIN_BLOCK_ROWS and n_rows * cost > _MAX_BLOCK_COST:
        n_rows //= 2
    return n_rows


class _Program(NamedTuple):
    """Holds the static argument of `_sum_in_blocks`."""

    function: Callable[[Any, Any, Arrays], jax.Array]
    static: Hashable
    structure: Any  # of one model's variables
    n_models: int
    block_rows: int


class _Group:
    """Runs models that differ only in their arrays' values."""

    def __init__(self, members: Sequence[Forward], block_rows: int) -> None:
        self._members, (function, static, variables, _) = members, members[0]
        structure = jax.tree.structure(variables)
        self._program = _Program(function, static, structure, len(members), block_rows)

    def total(self, inputs: Arrays) -> np.ndarray:
        """Returns the sum of the models' outputs, as [rows, outputs]."""
        program = self._program
        is_small = program.n_models == 1 and program.block_rows == CHUNK_ROWS
        # These use the program that validated the model, and so compile nothing.
        if is_small or "numeric" not in inputs or jax.default_backend() != "cpu":
            return np.sum([map_chunks(f, inputs, CHUNK_ROWS) for f in self._one_by_one], axis=0)
        return collect(
            (_sum_in_blocks(program, *self._stacked, chunk, np.int32(n_real)), n_real)
            for chunk, n_real in chunks(inputs, CHUNK_ROWS)
        )

    @functools.cached_property
    def _one_by_one(self) -> list[Callable[[Arrays], jax.Array]]:
        return list(map(_of_chunk, self._members))

    @functools.cached_property
    def _stacked(self) -> tuple[dict[int, jax.Array], dict[int, jax.Array]]:
        return jax.device_put(shared_and_stacked(self._members))


# On such short blocks, LLVM's higher levels take half as long again to compile, and gain nothing.
@partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 1})
def _sum_in_blocks(
    program: _Program,
    shared: dict[int, jax.Array],
    stacked: dict[int, jax.Array],
    chunk: Arrays,
    n_real: jax.Array,
) -> jax.Array:
    """Returns the models' summed outputs [rows, outputs], for the blocks that have real rows."""
    size = program.block_rows

    def of_model(model_leaves: dict[int, jax.Array], block: Arrays) -> jax.Array:
        leaves = [leaf for _, leaf in sorted((shared | model_leaves).items())]
        return program.function(program.static, program.structure.unflatten(leaves), block)

    @partial(jax.jit, inline=True)  # traced once, for both `eval_shape` and the loop
    def of_block(start: jax.Array) -> jax.Array:
        block = jax.tree.map(lambda rows: jax.lax.dynamic_slice_in_dim(rows, start, size), chunk)
        return jax.vmap(of_model, (0, None), axis_size=program.n_models)(stacked, block).sum(axis=0)

    def add_block(number: jax.Array, outputs: jax.Array) -> jax.Array:
        start = number * size
        return jax.lax.dynamic_update_slice_in_dim(outputs, of_block(start), start, axis=0)

    result = of_block.eval_shape(n_real)
    outputs = jnp.zeros((CHUNK_ROWS, *result.shape[1:]), result.dtype)
    return jax.lax.fori_loop(np.int32(0), (n_real + size - 1) // size, add_block, outputs)
