"""Bringing a stack's rows to the device. Runs with equal rows share one copy."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.training.batches import Batches, Steps, gather, length_of
from tabtree.training.objective import apply_to_chunk
from tabtree.training.problem import Rows, Variables
from tabtree.training.stacking.batched_runs import Lanes, OneLane
from tabtree.training.steps import Program

_STREAMED_BYTES = 64 * 2**20  # sent to the device at a time


class TrainingFeed:
    """The runs' rows lie one after another, and each run's steps index its own."""

    def __init__(self, batches: Sequence[Batches], lanes: OneLane) -> None:
        self._batches, self._lanes = batches, lanes
        self._is_ragged = len({own.n_steps for own in batches}) > 1
        self.resident: Rows | None = None
        # A CPU can end a loop early for free, so there tables of many lengths share one program.
        self._room = None
        if len(batches) == 1 and batches[0].fit_the_device and jax.default_backend() == "cpu":
            self._room = batches[0].rounded_steps
        if batches[0].fit_the_device:
            firsts, which = _distinct([own.rows for own in batches])
            tables = [batches[first].in_whole_batches(self._room) for first in firsts]
            self._starts = _starts(tables)[which]
            self.resident = lanes.share(_joined(tables))

    def resident_places(self, places: Sequence[Any]) -> Any:
        """Each run's row numbers, as places in `resident`. −1 marks padding, before and after."""

        def moved(start: int, rows: np.ndarray) -> np.ndarray:
            return np.where(rows < 0, -1, rows + start).astype(np.int32)

        pairs = zip(self._starts, places, strict=True)
        return self._lanes.join([jax.tree.map(partial(moved, s), own) for s, own in pairs], -1)

    def epoch(self, steps: Sequence[Steps]) -> Iterator[tuple[Rows, Steps]]:
        """Data, and the steps that index it."""
        if self._room is not None and self.resident is not None:
            count, places = len(steps[0].rates), np.arange(self._room)
            yield self.resident, gather(steps[0], places % count)._replace(n_real=np.int32(count))
            return
        if self._is_ragged:
            steps = [own._replace(due=np.ones(len(own.rates), bool)) for own in steps]
        if self.resident is not None:
            yield self.resident, self._moved(steps, self._starts)
            return
        step_bytes = sum(own.row_bytes * own.size for own in self._batches)
        count = max(1, _STREAMED_BYTES // step_bytes)
        for start in range(0, max(own.n_steps for own in self._batches), count):
            parts = [gather(own, slice(start, start + count)) for own in steps]
            pairs = zip(self._batches, parts, strict=True)
            tables = [gather(own.rows, part.rows.ravel()) for own, part in pairs]
            in_order = [
                part._replace(rows=np.arange(part.rows.size).reshape(part.rows.shape))
                for part in parts
            ]
            yield self._lanes.share(_joined(tables)), self._moved(in_order, _starts(tables))

    def _moved(self, steps: Sequence[Steps], starts: np.ndarray) -> Steps:
        pairs = zip(steps, starts, strict=True)
        moved = [own._replace(rows=np.int32(own.rows + start)) for own, start in pairs]
        return self._lanes.join_for_a_call(moved)


class ValidationFeed:
    """In chunks of one size, which stay on the device if they may."""

    def __init__(self, inputs: Sequence[Any], stay: bool, lanes: OneLane) -> None:
        firsts, which = _distinct(inputs)
        self._tables, self._lanes = [inputs[first] for first in firsts], lanes
        self._lengths, self._which = list(map(length_of, inputs)), lanes.join(list(which))
        self._kept = list(self._chunks()) if stay else None

    def outputs(self, variables: Variables) -> list[jax.Array]:
        """For each chunk. Rows that stay are predicted with no wait for the device."""
        found = (self._predict(variables, chunk) for chunk in self._kept or self._chunks())
        return list(found if self._kept else prefetch(found))

    def of_run(self, fetched: list[np.ndarray], place: int) -> np.ndarray:
        return np.concatenate(self._lanes.lane(fetched, place))[: self._lengths[place]]

    def _predict(self, variables: Variables, chunk: Any) -> jax.Array:
        if isinstance(self._lanes, Lanes):
            return self._lanes.call(outputs_of_table, chunk, variables, self._which)
        objective = self._lanes.program.objective  # as `predict` does, to share its compilation
        return apply_to_chunk(type(objective).outputs, objective.without_noise(), variables, chunk)

    def _chunks(self) -> Iterator[Any]:
        size = self._lanes.program.objective.chunk_rows
        for start in range(0, max(self._lengths), size):
            rows = np.arange(start, start + size)
            parts = [gather(table, rows % length_of(table)) for table in self._tables]
            if isinstance(self._lanes, Lanes):
                parts = [jax.tree.map(lambda *arrays: np.stack(arrays), *parts)]
            yield self._lanes.share(parts[0])


def outputs_of_table(program: Program, tables: Any, variables: Variables, which: Any) -> jax.Array:
    return program.objective.outputs(variables, jax.tree.map(lambda own: own[which], tables))


def prefetch(results: Iterable[Any]) -> Iterator[Any]:
    """Lets the host prepare the next piece of streamed work while the device does this one.

    It waits for the piece before, so that unread rows never pile up.
    """
    previous = None
    for result in results:
        if previous is not None:
            jax.block_until_ready(previous)
        yield (previous := result)


def _distinct(trees: Sequence[Any]) -> tuple[list[int], np.ndarray]:
    """The first place of each different tree, and for every tree its place among those."""

    def are_equal(one: Any, other: Any) -> bool:
        pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
        # From the targets back, since they are small. Rows read on demand are never compared.
        return all(isinstance(a, np.ndarray) and np.array_equal(a, b) for a, b in [*pairs][::-1])

    firsts: list[int] = []
    which = np.zeros(len(trees), np.int32)
    for place, tree in enumerate(trees):
        equals = (number for number, first in enumerate(firsts) if are_equal(trees[first], tree))
        which[place] = next(equals, len(firsts))
        if which[place] == len(firsts):
            firsts.append(place)
    return firsts, which


def _starts(tables: Sequence[Rows]) -> np.ndarray:
    return np.cumsum([0, *map(length_of, tables[:-1])])


def _joined(tables: Sequence[Rows]) -> Rows:
    return tables[0] if len(tables) == 1 else jax.tree.map(lambda *a: np.concatenate(a), *tables)
