"""The leaf update of `network.py`, over more rows than a device could route at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.dndf.network import Forest, leaf_counts, normalised
from tabtree.training import devices
from tabtree.training.problem import Variables

_CHUNK_ROWS = 256


class Chunks(NamedTuple):
    """Holds the training rows in chunks of one size, with the features that the forest reads."""

    features: jax.Array  # [chunks, rows, features]
    classes: jax.Array  # int [chunks, rows]
    weights: jax.Array  # [chunks, rows]; zero for padding


def row_order(classes: np.ndarray) -> np.ndarray:
    """Returns the rows' numbers in chunks, with −1 for padding: int [chunks, rows]."""
    return padded(np.arange(len(classes)), _CHUNK_ROWS).reshape(-1, _CHUNK_ROWS)


def padded(row_numbers: np.ndarray, multiple: int) -> np.ndarray:
    """Pads row numbers with −1, until their count is a multiple of the given one."""
    return np.pad(row_numbers, (0, -len(row_numbers) % multiple), constant_values=-1)


def counts(forest: Forest, variables: Variables, leaves: jax.Array, chunks: Chunks) -> jax.Array:
    """Returns `leaf_counts`, summed over all chunks: [trees, classes, leaves]."""

    def add(total: jax.Array, chunk: Chunks) -> tuple[jax.Array, None]:
        features, classes, weights = devices.split_rows(chunk)
        bound = forest.bind(variables)
        reach = bound.reach(bound.gates(features))
        return total + leaf_counts(leaves, reach, classes, weights), None

    return devices.replicate(jax.lax.scan(add, jnp.zeros_like(leaves), chunks)[0])


def updated(forest: Forest, variables: Variables, chunks: Chunks, n_iterations: int) -> jax.Array:
    """Returns π after so many iterations of the update: [trees, classes, leaves]."""

    def iterate(_: int, leaves: jax.Array) -> jax.Array:
        return normalised(counts(forest, variables, leaves, chunks), leaves)

    return jax.lax.fori_loop(0, n_iterations, iterate, variables["leaves"]["pi"])
