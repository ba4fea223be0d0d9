"""Growing one oblivious tree on gradients: all nodes of a level ask the same question.

A node with the gradient sum G and the curvature sum H takes the Newton step −G / (H + λ), which
lowers the loss by about G² / 2(H + λ). A level takes the cut that raises Σ G² / (H + λ) the most.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.types import PyTree

N_BINS = 256
# A level tries every 8th cut of a column, from a random one on. Other trees try the others.
_STRIDE = 8
_N_CUTS = N_BINS // _STRIDE + 1


class Draws(NamedTuple):
    """Holds the random choices of one tree, or with a further first axis those of several.

    Attributes:
        rows: The rows that choose the cuts, [sampled rows]. All rows decide the leaves.
        columns: The columns that each level tries, [depth, sampled columns].
        offsets: Where the cuts that it tries of each begin, [depth, sampled columns].
        noise: What is added to each cut's gain, in units of the gain that chance alone would give,
            [depth, sampled columns, cuts].
    """

    rows: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray
    noise: np.ndarray


class Tree(NamedTuple):
    """Holds a tree. A row's answers, with the first level's as the highest bit, number its leaf.

    Attributes:
        columns: The column that each level tests, [depth].
        cuts: A row answers yes if its bin is at least this, [depth].
        leaves: Each leaf's Newton step, [2^depth, scores].
    """

    columns: jax.Array | np.ndarray
    cuts: jax.Array | np.ndarray
    leaves: jax.Array | np.ndarray


def bin_edges(features: np.ndarray) -> np.ndarray:
    """Returns each column's 255 edges, midway between neighbouring quantiles, as [columns, 255].

    A column of few values repeats its edges, so that a level tries each of them.
    """
    edges = np.full((features.shape[1], N_BINS - 1), np.inf, np.float32)
    for column, values in enumerate(features.T):
        distinct = np.unique(values)
        if len(distinct) > N_BINS:
            distinct = np.unique(np.quantile(values, np.linspace(0, 1, N_BINS), method="nearest"))
        if len(distinct) > 1:
            middles = distinct[:-1] / 2 + distinct[1:] / 2
            edges[column] = middles[np.arange(N_BINS - 1) * len(middles) // (N_BINS - 1)]
    return edges


def as_bins(features: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Returns the number of edges below each value, as uint8 [columns, rows]."""
    return np.array(list(map(np.searchsorted, edges, features.T)), np.uint8)


def as_thresholds(columns: np.ndarray, cuts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Returns, for each cut, the value above which a row answers yes."""
    with_ends = np.pad(edges, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    return with_ends[columns, np.minimum(cuts, N_BINS)]


def draw(
    generator: np.random.Generator, n_trees: int, depth: int, rows: np.ndarray, columns: np.ndarray
) -> Draws:
    """Completes the draws of some trees, given their rows and each level's columns."""
    offsets = generator.integers(_STRIDE, size=columns.shape, dtype=np.int32)
    noise = generator.standard_normal((n_trees, depth, columns.shape[-1], _N_CUTS), np.float32)
    return Draws(rows.astype(np.int32), columns.astype(np.int32), offsets, noise)


def grow(
    bins: jax.Array, gradients: jax.Array, curvatures: jax.Array, draws: Draws, l2: float
) -> tuple[Tree, jax.Array]:
    """Grows one tree, a level at a time.

    Args:
        bins: From `as_bins`, [columns, rows].
        gradients: The loss's derivative by each score, [rows, scores].
        curvatures: Its second derivative, [rows, scores].
        draws: The tree's random choices.
        l2: The penalty λ on the leaves' values.

    Returns:
        The tree, and each row's leaf [rows].
    """
    (depth, n_columns), (n_rows, n_scores) = draws.columns.shape, gradients.shape
    n_nodes = 2 ** (depth - 1)  # every level makes room for the last one's, so it compiles once
    sample = jnp.hstack([gradients, curvatures.mean(axis=1, keepdims=True)])[draws.rows]
    chance_gain = jnp.square(sample[:, :-1]).sum() / (sample[:, -1].sum() + l2)

    def gain_of(sums: jax.Array) -> jax.Array:  # [nodes, columns, scores + 1, cuts]
        squares = jnp.square(sums[:, :, :-1]).sum(axis=2)
        return (squares / (jnp.maximum(sums[:, :, -1], 0) + l2)).sum(axis=0)

    def add_level(nodes: jax.Array, level: PyTree) -> tuple[jax.Array, PyTree]:
        columns, offsets, noise = level
        coarse_bins = (bins[columns][:, draws.rows] + offsets[:, None]) // _STRIDE
        cells = (nodes[draws.rows] * n_columns + np.arange(n_columns)[:, None]) * _N_CUTS
        histogram = jax.ops.segment_sum(
            jnp.tile(sample, (n_columns, 1)),
            (cells + coarse_bins).ravel(),
            n_nodes * n_columns * _N_CUTS,
            mode="promise_in_bounds",
        ).reshape(n_nodes, n_columns, _N_CUTS, n_scores + 1)
        up_to = np.triu(np.ones((_N_CUTS, _N_CUTS), np.float32))  # a cumulative sum, as a product
        below = jnp.einsum("ncbs,bt->ncst", histogram, up_to, precision="highest")
        total = below[..., -1:]
        gains = gain_of(below) + gain_of(total - below) - gain_of(total)
        place, last_below = jnp.divmod(jnp.argmax(gains + chance_gain * noise), _N_CUTS)
        column, cut = columns[place], (last_below + 1) * _STRIDE - offsets[place]
        return 2 * nodes + (bins[column] >= cut), (column, cut)

    levels = draws.columns, draws.offsets, draws.noise
    leaves, (columns, cuts) = jax.lax.scan(add_level, jnp.zeros(n_rows, jnp.int32), levels)
    by_row = jnp.hstack([gradients, curvatures])
    sums = jax.ops.segment_sum(by_row, leaves, 2**depth, mode="promise_in_bounds")
    return Tree(columns, cuts, -sums[:, :n_scores] / (sums[:, n_scores:] + l2)), leaves
