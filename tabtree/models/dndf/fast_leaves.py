"""The twin of `leaves.py` for the CPU.

A row touches only its own class's π, so rows are grouped into blocks of one class, and the work
does not grow with the classes.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.dndf.fast import leaf_probabilities, map_trees
from tabtree.models.dndf.network import Forest, Trees, normalised
from tabtree.training import devices
from tabtree.training.batches import gather, with_loss_weights
from tabtree.training.problem import Rows, Variables

_BLOCK_ROWS = 8
_CHUNK_BLOCKS = 16  # for each device
_KEPT_VALUES = 2**26  # of μ and of the features, between iterations: 256 MiB each


class _Chunk(NamedTuple):
    features: Any  # [blocks × block rows, features]
    classes: Any  # int [blocks]
    weights: Any  # [blocks, block rows]; zero for padding


def update_leaves(
    forest: Forest,
    variables: Variables,
    features_of: Callable[[Any], jax.Array],
    rows: Rows,
    n_iterations: int,
) -> jax.Array:
    """As `leaves.update_leaves`.

    If μ is small, each tree routes the rows once for all iterations. Otherwise every iteration
    streams the rows again, and memory does not depend on their number.
    """
    trees: Any = forest.apply(variables, method="trees")
    places, classes, weights = _class_blocks(with_loss_weights(rows))

    def read_chunks() -> Iterator[_Chunk]:
        for own_places, *labels in zip(places, classes, weights, strict=True):
            yield _Chunk(features_of(gather(rows.inputs, own_places.ravel())), *labels)

    width = max(trees.leaves.shape[-1], forest.n_features)
    if n_iterations > 1 and places.size * width <= _KEPT_VALUES:
        features = np.stack([chunk.features for chunk in read_chunks()])
        return _iterate_in_memory(trees, _Chunk(features, classes, weights), n_iterations)
    for _ in range(n_iterations):
        sums = jnp.zeros_like(trees.leaves)
        for chunk in read_chunks():
            # Waiting keeps unread chunks from piling up ahead of the device.
            sums = _add_chunk(trees, chunk, sums).block_until_ready()
        trees = trees._replace(leaves=_rescale(trees.leaves, sums))
    return trees.leaves


def _class_blocks(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row numbers [chunks, blocks, block rows], each block's class, and each place's weight."""
    order = np.argsort(rows.targets, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(rows.targets))[:-1])
    places = np.concatenate([_padded(group, _BLOCK_ROWS) for group in groups])
    n_blocks = _CHUNK_BLOCKS * devices.n_shards()
    places = _padded(places, n_blocks * _BLOCK_ROWS).reshape(-1, n_blocks, _BLOCK_ROWS)
    return places, rows.targets[places[..., 0]], np.asarray(rows.weights)[places] * (places >= 0)


def _padded(places: np.ndarray, multiple: int) -> np.ndarray:
    return np.pad(places, (0, -len(places) % multiple), constant_values=-1)


def _reach(tree: Trees, features: jax.Array) -> jax.Array:
    """μ: [blocks, block rows, leaves]."""
    by_row = leaf_probabilities(tree, devices.split_rows(features).T).T
    # On its own, the transpose gets XLA's blocked kernel.
    return jax.lax.optimization_barrier(by_row).reshape(-1, _BLOCK_ROWS, by_row.shape[1])


def _add_ratios(sums: jax.Array, leaves: jax.Array, reach: jax.Array, chunk: _Chunk) -> jax.Array:
    """Adds weight · μ_l / P(y | x) to one tree's sums, [classes, leaves]."""
    likelihoods = jnp.einsum("brl,bl->br", reach, leaves[chunk.classes])
    return sums.at[chunk.classes].add(jnp.einsum("br,brl->bl", chunk.weights / likelihoods, reach))


@jax.jit
def _rescale(leaves: jax.Array, sums: jax.Array) -> jax.Array:
    return normalised(leaves * sums, leaves)


@jax.jit(donate_argnums=2)
def _add_chunk(trees: Trees, chunk: _Chunk, sums: jax.Array) -> jax.Array:
    def one_tree(tree: Trees) -> jax.Array:
        reach = _reach(tree, chunk.features)
        return _add_ratios(jnp.zeros_like(tree.leaves), tree.leaves, reach, chunk)

    return devices.replicate(sums + map_trees(one_tree, trees, _CHUNK_BLOCKS * _BLOCK_ROWS))


@jax.jit
def _iterate_in_memory(trees: Trees, chunks: _Chunk, n_iterations: int) -> jax.Array:
    def one_tree(tree: Trees) -> jax.Array:
        reach = jax.lax.map(lambda features: _reach(tree, features), chunks.features)

        def iterate(_: int, leaves: jax.Array) -> jax.Array:
            def add(sums: jax.Array, step: tuple) -> tuple[jax.Array, None]:
                return _add_ratios(sums, leaves, *step), None

            return _rescale(leaves, jax.lax.scan(add, jnp.zeros_like(leaves), (reach, chunks))[0])

        return jax.lax.fori_loop(0, n_iterations, iterate, tree.leaves)

    return devices.replicate(jax.lax.map(one_tree, trees))
