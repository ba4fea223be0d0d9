"""Brings the rows of a stack's runs to the device. Runs with equal rows share one copy."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import jax
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.training.batches import Batches, Steps, gather, length_of
from tabtree.training.objective import apply_to_chunk
from tabtree.training.problem import Rows, Variables
from tabtree.training.stacking.batched_runs import BatchedRuns, SingleRun
from tabtree.training.steps import Program

_MAX_STREAMED_BYTES = 64 * 2**20  # sent to the device at a time


class TrainingPipeline:
    """Keeps the training rows on the device or, if they are too large, streams them to it.

    The rows of several runs lie one after another, and each run's steps index its own.

    Attributes:
        on_device: The rows of all runs, or None if they are streamed.
    """

    def __init__(self, batches: Sequence[Batches], batched: SingleRun) -> None:
        self._batches, self._batched = batches, batched
        self.on_device: Rows | None = None
        self._padded_n_steps = None
        if not batches[0].fits_device:
            return
        # A CPU can end a loop early for free, so there tables of many lengths share one program.
        if len(batches) == 1 and jax.default_backend() == "cpu":
            self._padded_n_steps = batches[0].padded_n_steps
        distinct, table_of_run = _unique([run.rows for run in batches])
        tables = [batches[index].padded_rows(self._padded_n_steps) for index in distinct]
        self._offsets = _offsets(tables)[table_of_run]
        self.on_device = batched.put_shared(_concatenate(tables))

    def epoch(self, steps: Sequence[Steps]) -> Iterator[tuple[Rows, Steps]]:
        """Yields rows that are on the device, with the steps that index them.

        Args:
            steps: Each run's steps for this epoch.
        """
        if len({run.n_steps for run in self._batches}) > 1:  # shorter runs are padded with False
            steps = [run._replace(is_active=np.ones(len(run.number), bool)) for run in steps]
        if self.on_device is None:
            yield from self._stream(steps)
        elif self._padded_n_steps is None:
            yield self.on_device, self._as_argument(steps, self._offsets)
        else:
            n_real = len(steps[0].number)
            padded = gather(steps[0], np.arange(self._padded_n_steps) % n_real)
            yield self.on_device, padded._replace(n_real=np.int32(n_real))

    def put_row_indices(self, row_indices: Sequence[PyTree]) -> PyTree:
        """Sends each run's row indices to the device, as indices of `on_device`. −1 is padding."""

        def shift(offset: int, indices: np.ndarray) -> np.ndarray:
            return np.where(indices < 0, -1, indices + offset).astype(np.int32)

        pairs = zip(self._offsets, row_indices, strict=True)
        shifted = [jax.tree.map(partial(shift, offset), indices) for offset, indices in pairs]
        return self._batched.put_per_run(shifted, fill=-1)

    def _stream(self, steps: Sequence[Steps]) -> Iterator[tuple[Rows, Steps]]:
        """Gathers the batches of a few steps at a time on the host, and sends only those."""
        step_bytes = sum(run.row_bytes * run.size for run in self._batches)
        n_at_once = max(1, _MAX_STREAMED_BYTES // step_bytes)
        for start in range(0, max(run.n_steps for run in self._batches), n_at_once):
            tables, renumbered = [], []
            for batches, run_steps in zip(self._batches, steps, strict=True):
                some_steps = gather(run_steps, slice(start, start + n_at_once))
                indices = some_steps.row_indices
                tables.append(gather(batches.rows, indices.ravel()))
                in_order = np.arange(indices.size).reshape(indices.shape)
                renumbered.append(some_steps._replace(row_indices=in_order))
            data = self._batched.put_shared(_concatenate(tables))
            yield data, self._as_argument(renumbered, _offsets(tables))

    def _as_argument(self, steps: Sequence[Steps], offsets: np.ndarray) -> Steps:
        shifted = [
            run._replace(row_indices=(run.row_indices + offset).astype(np.int32))
            for run, offset in zip(steps, offsets, strict=True)
        ]
        return self._batched.as_argument(shifted)


class ValidationPipeline:
    """Predicts each run's validation rows, in chunks of one size."""

    def __init__(self, inputs: Sequence[PyTree], keep_on_device: bool, batched: SingleRun) -> None:
        distinct, table_of_run = _unique(inputs)
        self._tables, self._batched = [inputs[index] for index in distinct], batched
        self._table_of_run = batched.put_per_run(list(table_of_run))
        self._n_rows = list(map(length_of, inputs))
        self._on_device = list(self._chunks()) if keep_on_device else None

    def predict(self, variables: Variables) -> list[jax.Array]:
        """Returns the outputs for each chunk. Rows that are on the device cause no wait for it."""
        predict_chunk = partial(self._predict_chunk, variables)
        if self._on_device is not None:
            return list(map(predict_chunk, self._on_device))
        return list(prefetch(map(predict_chunk, self._chunks())))

    def of_run(self, outputs: list[np.ndarray], index: int) -> np.ndarray:
        """Returns one run's outputs [rows, outputs], from a host copy of what `predict` gave."""
        return np.concatenate(self._batched.of_run(outputs, index))[: self._n_rows[index]]

    def _predict_chunk(self, variables: Variables, chunk: PyTree) -> jax.Array:
        if isinstance(self._batched, BatchedRuns):
            return self._batched.call(outputs_of_table, chunk, variables, self._table_of_run)
        objective = self._batched.program.objective  # as `predict` does, to share its compilation
        return apply_to_chunk(type(objective).outputs, objective.without_noise(), variables, chunk)

    def _chunks(self) -> Iterator[PyTree]:
        size = self._batched.program.objective.chunk_rows
        for start in range(0, max(self._n_rows), size):
            rows = np.arange(start, start + size)
            chunks = [gather(table, rows % length_of(table)) for table in self._tables]
            if isinstance(self._batched, BatchedRuns):
                yield self._batched.put_shared(jax.tree.map(lambda *a: np.stack(a), *chunks))
            else:
                yield self._batched.put_shared(chunks[0])


def outputs_of_table(
    program: Program, tables: PyTree, variables: Variables, index: jax.Array
) -> jax.Array:
    """Returns the objective's outputs for one of several tables, [tables, rows, ...]."""
    return program.objective.outputs(variables, jax.tree.map(lambda array: array[index], tables))


def prefetch(results: Iterable[PyTree]) -> Iterator[PyTree]:
    """Lets the host prepare the next piece of streamed work while the device does this one.

    It waits for the piece before, so that unread rows never pile up.
    """
    previous = None
    for result in results:
        if previous is not None:
            jax.block_until_ready(previous)
        previous = result
        yield result


def _unique(trees: Sequence[PyTree]) -> tuple[list[int], np.ndarray]:
    """Returns the index of each different tree, and for every tree its number among those."""

    def are_equal(one: PyTree, other: PyTree) -> bool:
        pairs = list(zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True))
        # From the targets back, since they are small. Rows read on demand are never compared.
        return all(isinstance(a, np.ndarray) and np.array_equal(a, b) for a, b in reversed(pairs))

    distinct: list[int] = []
    inverse = np.zeros(len(trees), np.int32)
    for index, tree in enumerate(trees):
        equals = (number for number, first in enumerate(distinct) if are_equal(trees[first], tree))
        inverse[index] = next(equals, len(distinct))
        if inverse[index] == len(distinct):
            distinct.append(index)
    return distinct, inverse


def _offsets(tables: Sequence[Rows]) -> np.ndarray:
    return np.cumsum([0, *map(length_of, tables[:-1])])


def _concatenate(tables: Sequence[Rows]) -> Rows:
    return tables[0] if len(tables) == 1 else jax.tree.map(lambda *a: np.concatenate(a), *tables)
