"""Counts how often Python waits for the device. Arrays that are fetched together count once."""

import contextlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import numpy as np

from tabtree.training.tracking import Record, Tracker

_READS = ("__array__", "__bool__", "__float__", "__int__", "__index__", "item", "tolist")


class _Counter(Tracker):
    def __init__(self) -> None:
        super().__init__()
        self.by_step, self._is_waiting = [0], False

    def record(self, record: Record, state: object, last: bool) -> None:
        self.by_step.append(0)

    def counted(self, function: Callable) -> Callable:
        def call(first: Any, *arguments: Any, **options: Any) -> Any:
            if self._is_waiting or not any(
                isinstance(a, jax.Array) for a in jax.tree.leaves(first)
            ):
                return function(first, *arguments, **options)
            self.by_step[-1], self._is_waiting = self.by_step[-1] + 1, True
            try:
                return function(first, *arguments, **options)
            finally:
                self._is_waiting = False

        return call


def waits_per_step(fit: Callable[[Tracker], Any]) -> int:
    """Returns the most waits in any epoch or round but the first, which also sets the fit up."""
    counter, array = _Counter(), type(jax.device_put(0))
    ways: list[tuple[Any, str]] = [(array, name) for name in (*_READS, "block_until_ready")]
    # On a CPU, NumPy reads an array's memory without calling any of its methods.
    ways += [(jax, "device_get"), (jax, "block_until_ready"), (np, "asarray"), (np, "array")]
    with contextlib.ExitStack() as stack:
        for owner, name in ways:
            stack.enter_context(
                mock.patch.object(owner, name, counter.counted(getattr(owner, name)))
            )
        fit(counter)
    return max(counter.by_step[1:-1])
