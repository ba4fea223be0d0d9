"""Predicting in chunks of one size: bounded memory, one compilation, the same value per row."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from tabtree.training.batches import gather, length_of


def chunks(arrays: Any, size: int) -> Iterator[tuple[Any, int]]:
    """Chunks of exactly `size` rows, each with its count of real rows. The last is padded."""
    n_rows = length_of(arrays)
    for start in range(0, n_rows, size):
        n_real = min(size, n_rows - start)
        chunk = gather(arrays, slice(start, start + n_real))
        yield chunk if n_real == size else gather(chunk, np.arange(size) % n_real), n_real


def map_chunks(function: Callable[[Any], jax.Array], inputs: Any, size: int) -> np.ndarray:
    """`function` over all rows. It maps a chunk to an array with one entry per row."""
    results: list[np.ndarray] = []
    previous = None  # collected one chunk late, so that the device never waits for the host
    for chunk, n_real in chunks(inputs, size):
        current = function(chunk), n_real
        if previous is not None:
            results.append(np.array(previous[0])[: previous[1]])
        previous = current
    if previous is not None:
        results.append(np.array(previous[0])[: previous[1]])
    return np.concatenate(results)
