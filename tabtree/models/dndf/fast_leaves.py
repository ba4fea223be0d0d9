"""The twin of `leaves.py` for the CPU.

A row touches only its own class's π, so rows are grouped into blocks of one class, and the work
does not grow with the classes. Trees go one at a time, so that each stays in the cache.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.dndf.fast import tree_reach
from tabtree.models.dndf.leaves import Chunks, padded
from tabtree.models.dndf.network import Forest, Trees, normalised
from tabtree.training import devices
from tabtree.training.problem import Variables

_BLOCK_ROWS = 8
_CHUNK_ROWS = 128
_MAX_KEPT_VALUES = 2**26  # of one tree's μ, between iterations: 256 MiB


def row_order(classes: np.ndarray) -> np.ndarray:
    """Returns the rows' numbers in chunks, whose blocks hold one class each; −1 is padding."""
    groups = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
    row_numbers = np.concatenate([padded(group, _BLOCK_ROWS) for group in groups])
    return padded(row_numbers, _CHUNK_ROWS).reshape(-1, _CHUNK_ROWS)


def counts(forest: Forest, variables: Variables, leaves: jax.Array, chunks: Chunks) -> jax.Array:
    """Returns `leaf_counts`, summed over all chunks: [trees, classes, leaves]."""
    trees = forest.bind(variables).trees()._replace(leaves=leaves)
    return devices.replicate(jax.lax.map(partial(_tree_counts, chunks, None), trees))


def updated(forest: Forest, variables: Variables, chunks: Chunks, n_iterations: int) -> jax.Array:
    """Returns the new π. If μ is small, each tree routes the rows once for all iterations."""
    keeps_reach = n_iterations > 1 and chunks.classes.size * 2**forest.depth <= _MAX_KEPT_VALUES

    def one_tree(tree: Trees) -> jax.Array:
        reach = jax.lax.map(partial(_reach, tree), chunks.features) if keeps_reach else None

        def iterate(_: int, leaves: jax.Array) -> jax.Array:
            return normalised(_tree_counts(chunks, reach, tree._replace(leaves=leaves)), leaves)

        return jax.lax.fori_loop(0, n_iterations, iterate, tree.leaves)

    return jax.lax.map(one_tree, forest.bind(variables).trees())


def _tree_counts(chunks: Chunks, reach: jax.Array | None, tree: Trees) -> jax.Array:
    """Returns π_l[y] · Σ weight · μ_l / P(y | x) for one tree: [classes, leaves]."""

    def add(sums: jax.Array, step: tuple) -> tuple[jax.Array, None]:
        chunk, kept_reach = step
        reach = _reach(tree, chunk.features) if kept_reach is None else kept_reach
        classes, weights = chunk.classes[::_BLOCK_ROWS], chunk.weights.reshape(-1, _BLOCK_ROWS)
        likelihoods = jnp.einsum("brl,bl->br", reach, tree.leaves[classes])
        return sums.at[classes].add(jnp.einsum("br,brl->bl", weights / likelihoods, reach)), None

    return tree.leaves * jax.lax.scan(add, jnp.zeros_like(tree.leaves), (chunks, reach))[0]


def _reach(tree: Trees, features: jax.Array) -> jax.Array:
    """Returns μ for one chunk: [blocks, block rows, leaves]."""
    by_row = tree_reach(tree, devices.split_rows(features).T).T
    # On its own, the transpose gets XLA's blocked kernel.
    return jax.lax.optimization_barrier(by_row).reshape(-1, _BLOCK_ROWS, by_row.shape[1])
