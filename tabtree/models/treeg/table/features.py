"""The features in blocks, and which graphs need each block.

Vertex features are mostly one-hot, and a graph holds few of the categories: a molecule of NCI1 has
3 of 37. On a graph that lacks a feature, every built-in aggregate of it is 0. So the features are
sorted by how many graphs have them, and a block is computed only for the graphs that have one of
its features.
"""

import math
from typing import NamedTuple

import jax
import numpy as np

from tabtree.models.treeg.aggregates import AGGREGATES
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.table.plan import Plan

_MAX_GRAPH_BLOCK, _MAX_VERTEX_BLOCK = 48, 64  # features at a time, in each kind of task
_VECTOR_WIDTH = 8  # floats that a CPU adds at once


class FeatureBlocks(NamedTuple):
    """Holds the features that one tree may use."""

    numbers: np.ndarray  # int [blocks, block]. Spare entries repeat a feature.
    # Each block twice, side by side, so that one pass over the edges serves both of a split's
    # subsets: [blocks, vertices, 2 × block].
    values: jax.Array
    is_present: jax.Array | None  # bool [blocks, rows]; None if all rows need all blocks


class FeatureBlocker:
    """Lays features out in blocks of one size."""

    def __init__(self, plan: Plan, packed: Packed, n_drawn: int) -> None:
        """Chooses the size, for trees that each use `n_drawn` of the features."""
        self._features, self._has_feature = packed.features, None
        is_cpu = jax.default_backend() == "cpu"
        if packed.per_vertex:
            size = _even_size(n_drawn, _MAX_VERTEX_BLOCK)
            # The walks from a split's two subsets are taken side by side, and should fill vectors.
            self.block_size = size + -size % (_VECTOR_WIDTH // 2) if size > 2 else size
        elif is_cpu and set(plan.aggregates) <= set(AGGREGATES.values()):
            self.block_size = min(n_drawn, _VECTOR_WIDTH)
            if n_drawn > _VECTOR_WIDTH:
                self._has_feature = _graphs_with_each_feature(packed)
        else:
            self.block_size = _even_size(n_drawn, _MAX_GRAPH_BLOCK)

    def blocks_of(self, features: np.ndarray) -> FeatureBlocks:
        """Returns these features, int [features], in blocks."""
        if self._has_feature is not None:
            n_graphs = self._has_feature[features].sum(axis=1)
            features = features[np.argsort(-n_graphs, kind="stable")]
        features = np.pad(features, (0, -len(features) % self.block_size), "edge")
        numbers = features.reshape(-1, self.block_size).astype(np.int32)
        is_present = None
        if self._has_feature is not None:
            is_present = jax.device_put(self._has_feature[numbers].any(axis=1))
        return FeatureBlocks(numbers, _in_blocks(self._features, np.tile(numbers, 2)), is_present)


def _even_size(n_features: int, max_size: int) -> int:
    """Returns the least size that needs no more blocks than `max_size` does."""
    return math.ceil(n_features / math.ceil(n_features / max_size))


def _graphs_with_each_feature(packed: Packed) -> np.ndarray:
    """Returns whether each feature is not 0 somewhere in each graph: bool [features, rows]."""
    features, vertices = np.nonzero(np.asarray(packed.features) != 0)
    has_feature = np.zeros((len(packed.features), packed.n_rows), bool)
    has_feature[features, np.asarray(packed.graph_of_chunk)[vertices // CHUNK]] = True
    return has_feature


@jax.jit
def _in_blocks(values: jax.Array, numbers: jax.Array) -> jax.Array:
    return values[numbers].transpose(0, 2, 1)
