"""Predicts in chunks of one size: bounded memory, one compilation, the same value per row."""

from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.training.batches import gather, length_of

CHUNK_ROWS = 256


def chunks(arrays: PyTree, size: int) -> Iterator[tuple[PyTree, int]]:
    """Yields chunks of `size` rows, each with its count of real rows. The last is padded."""
    n_rows = length_of(arrays)
    for start in range(0, n_rows, size):
        n_real = min(size, n_rows - start)
        chunk = gather(arrays, slice(start, start + n_real))
        if n_real < size:
            chunk = gather(chunk, np.arange(size) % n_real)
        yield chunk, n_real


def map_chunks(function: Callable[[PyTree], jax.Array], inputs: PyTree, size: int) -> np.ndarray:
    """Applies `function` to all rows, a chunk at a time. It must give one entry per row."""
    return collect((function(chunk), n_real) for chunk, n_real in chunks(inputs, size))


def collect(results: Iterable[tuple[jax.Array, int]]) -> np.ndarray:
    """Joins the real rows of each chunk's result, which comes with their count."""
    parts: list[np.ndarray] = []
    previous = None  # collected one chunk late, so that the device never waits for the host
    for current in results:
        if previous is not None:
            parts.append(np.array(previous[0])[: previous[1]])
        previous = current
    if previous is not None:
        parts.append(np.array(previous[0])[: previous[1]])
    return np.concatenate(parts)
