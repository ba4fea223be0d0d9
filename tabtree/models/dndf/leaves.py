"""The leaf update of `network.py`, over more rows than a device could route at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.dndf.network import Forest, leaf_counts, normalised
from tabtree.training import devices
from tabtree.training.problem import Variables

_CHUNK_ROWS = 256


class Chunks(NamedTuple):
    features: Any  # [chunks, rows, features]
    classes: Any  # int [chunks, rows]
    weights: Any  # [chunks, rows]; zero for padding


def row_order(classes: np.ndarray) -> np.ndarray:
    """int [chunks, rows]: every row's number, and −1 for padding."""
    return padded(np.arange(len(classes)), _CHUNK_ROWS).reshape(-1, _CHUNK_ROWS)


def padded(places: np.ndarray, multiple: int) -> np.ndarray:
    return np.pad(places, (0, -len(places) % multiple), constant_values=-1)


def counts(forest: Forest, variables: Variables, leaves: jax.Array, chunks: Chunks) -> jax.Array:
    """`leaf_counts` over all chunks."""

    def add(total: jax.Array, chunk: Chunks) -> tuple[jax.Array, None]:
        features, classes, weights = devices.split_rows(chunk)
        reach: Any = forest.apply(variables, method=lambda own: own.reach(own.gates(features)))
        return total + leaf_counts(leaves, reach, classes, weights), None

    return devices.replicate(jax.lax.scan(add, jnp.zeros_like(leaves), chunks)[0])


def updated(forest: Forest, variables: Variables, chunks: Chunks, n_iterations: int) -> jax.Array:
    """The new π."""

    def iterate(_: int, leaves: jax.Array) -> jax.Array:
        return normalised(counts(forest, variables, leaves, chunks), leaves)

    return jax.lax.fori_loop(0, n_iterations, iterate, variables["leaves"]["pi"])
