"""Growing one tree, best leaf first. The host only keeps the queue of leaves."""

import heapq
import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.treeg.candidates import Plan, fill_table
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.layout.packing import Packed
from tabtree.models.treeg.search import Limits, best_split
from tabtree.models.treeg.split_function import Split, apply_split, initial_subsets
from tabtree.training.limits import require_fits

_GRAPH_BLOCK, _VERTEX_BLOCK = 48, 64  # features at a time
_NOISE = 1e-6  # a gain below this share of Σ g²/h is rounding, as in a node that is already pure


class Tree(NamedTuple):
    splits: Split  # arrays of max_leaves − 1
    values: np.ndarray  # [nodes, outputs]; zero but at the leaves


class Grower:
    """Holds what all trees of a fit share, above all the candidates on the whole vertex set."""

    def __init__(self, config: Config, packed: Packed, n_rows: int) -> None:
        self._config, self._packed, self._n_rows = config, packed, n_rows
        self._plan = Plan.of(config, packed)
        self._kinds = self._plan.kinds
        self._n_features = len(packed.features)
        self._n_drawn = math.ceil(config.feature_share * self._n_features)
        most = _GRAPH_BLOCK if packed.rows is None else _VERTEX_BLOCK
        self._block = math.ceil(self._n_drawn / math.ceil(self._n_drawn / most))
        self._reach = min(config.max_ancestor_distance, config.max_depth - 1, config.max_leaves - 2)

        n_columns = max(self._n_features, (1 + 2 * self._reach) * self._n_drawn) * len(self._kinds)
        remedy = "Lower 'feature_share', 'max_walk_length' or 'max_ancestor_distance'."
        require_fits(packed.n_rows * n_columns, "The table of candidate splits", remedy)
        require_fits(
            config.max_leaves * len(packed.real) // 2, "The subsets", "Lower 'max_leaves'."
        )

        self._features = self._in_blocks(np.arange(self._n_features))
        self._blocks = _feature_blocks(packed.features, self._features)
        self._table = self._whole_set_table()
        self._whole = self._table[0] if self._n_drawn < self._n_features else None

    def grow(
        self, gradients: np.ndarray, hessians: np.ndarray, l2: float, generator: np.random.Generator
    ) -> tuple[Tree, np.ndarray]:
        """A tree whose leaves hold −G / (H + λ), and each row's leaf. `gradients` is [rows, k]."""
        config, packed = self._config, self._packed
        if self._whole is not None:
            drawn = np.sort(generator.choice(self._n_features, self._n_drawn, replace=False))
            self._features = self._in_blocks(drawn)
            self._blocks = _feature_blocks(packed.features, self._features)
            self._table = _drawn_table(self._whole, self._features, 1 + 2 * self._reach)
        padding = packed.n_rows - self._n_rows
        # Rows of weight zero take no part, not even in a leaf's size.
        columns = np.column_stack([gradients, hessians, hessians > 0]).astype(np.float32)
        statistics = jax.device_put(np.pad(columns, ((0, padding), (0, 0))))
        nodes = jax.device_put(np.repeat(np.array([0, -1], np.int32), [self._n_rows, padding]))
        subsets = initial_subsets(packed.real, config.max_leaves - 1)
        scale = (np.square(gradients).sum(axis=1) / np.where(hessians > 0, hessians, np.inf)).sum()
        least_gain = max(config.min_gain, _NOISE * scale)
        limits = Limits(float(config.min_leaf_size), float(l2))

        queue: list[tuple[float, int, Split, tuple[int, ...]]] = []

        def consider(node: int, ancestors: tuple[int, ...]) -> None:
            split = self._best_split(nodes, node, ancestors, statistics, limits, generator)
            if split.gain > least_gain:
                heapq.heappush(queue, (-split.gain, node, split, ancestors))

        consider(0, ())
        splits: list[Split] = []
        while queue and len(splits) < config.max_leaves - 1:
            *_, split, ancestors = heapq.heappop(queue)
            number = len(splits)
            splits.append(split)
            nodes, subsets = apply_split(
                self._plan.aggregates, packed, split, number, nodes, subsets
            )
            if len(splits) == config.max_leaves - 1 or len(ancestors) + 1 == config.max_depth:
                continue
            on_host = np.asarray(nodes)
            children = (2 * number + 1, 2 * number + 2)
            open_children = [
                c for c in children if (on_host == c).sum() >= 2 * config.min_leaf_size
            ]
            if open_children and self._reach:
                slot = 1 + 2 * (len(ancestors) % self._reach)
                self._table = fill_table(
                    self._plan, packed, self._blocks, subsets, number, nodes, slot, 2, self._table
                )
            for child in open_children:
                consider(child, (*ancestors, number))

        leaves, n_nodes = np.asarray(nodes)[: self._n_rows], 2 * config.max_leaves - 1
        sums = np.stack([np.bincount(leaves, column, n_nodes) for column in gradients.T], axis=1)
        curvature = np.bincount(leaves, hessians, n_nodes) + l2
        values = -sums / np.maximum(curvature, 1e-12)[:, None]
        return Tree(stack_splits(splits, config.max_leaves - 1), values), leaves

    def _best_split(
        self,
        nodes: jax.Array,
        node: int,
        ancestors: tuple[int, ...],
        statistics: jax.Array,
        limits: Limits,
        generator: np.random.Generator,
    ) -> Split:
        """`ancestors` are the splits above the node, from the root down."""
        n_slots = 1 + 2 * min(len(ancestors), self._reach)
        allowed = np.repeat(self._draw_kinds(generator), self._block)
        draws = None
        if self._config.ensemble == "randomised":
            draws = generator.random((2, len(allowed)), np.float32)
        arguments = self._table, allowed, n_slots, nodes, node, statistics, limits, draws
        found = jax.device_get(best_split(self._config.n_bins, *arguments))
        slot, block = divmod(int(found.part), len(self._features))
        kind, place = divmod(int(found.column), self._block)
        subset = 0
        if slot:
            turn, side = divmod(slot - 1, 2)
            subset = 2 * ancestors[turn :: self._reach][-1] + 1 + side
        walk, aggregate = self._kinds[kind]
        feature = int(self._features[block, place])
        return Split(node, subset, feature, *walk, aggregate, found.threshold, found.gain)

    def _draw_kinds(self, generator: np.random.Generator) -> np.ndarray:
        """Each walk type with the chance `walk_type_share`, and at least one. Length 0 is free."""
        types = np.array([walk.walk_type for walk, _ in self._kinds])
        draws = generator.random(types.max() + 1)[types]
        stays = np.array([walk.walk_length == 0 for walk, _ in self._kinds])
        return stays | (draws < self._config.walk_type_share) | (draws == draws.min())

    def _in_blocks(self, features: np.ndarray) -> np.ndarray:
        """[blocks, block]. Spare places repeat features, which changes no choice."""
        return np.resize(features, (math.ceil(len(features) / self._block), self._block))

    def _whole_set_table(self) -> jax.Array:
        """A table of all features with slot 0 filled, as if a split had made the whole set."""
        packed = self._packed
        shape = (1, len(self._features), packed.n_rows, len(self._kinds) * self._block)
        if self._n_drawn == self._n_features:  # the trees' own shape, to share its compilation
            shape = (1 + 2 * self._reach, *shape[1:])
        subsets = np.zeros((2 * self._config.max_leaves - 1, len(packed.real)), bool)
        subsets[1] = packed.real
        nodes = (np.arange(packed.n_rows) < self._n_rows).astype(np.int32)
        return fill_table(
            self._plan, packed, self._blocks, subsets, 0, nodes, 0, 1, jnp.zeros(shape)
        )


@jax.jit
def _feature_blocks(columns: jax.Array, features: jax.Array) -> jax.Array:
    return columns[features].transpose(0, 2, 1)


@partial(jax.jit, static_argnums=2)
def _drawn_table(whole: jax.Array, features: jax.Array, n_slots: int) -> jax.Array:
    """A fresh table for the drawn features, with the whole set's candidates in slot 0."""
    n_blocks, block = features.shape
    by_feature = whole.reshape(*whole.shape[:2], -1, block)
    drawn = by_feature[features // block, :, :, features % block]  # [blocks, block, rows, kinds]
    drawn = drawn.transpose(0, 2, 3, 1).reshape(1, n_blocks, whole.shape[1], -1)
    return jnp.pad(drawn, ((0, n_slots - 1), (0, 0), (0, 0), (0, 0)))


def stack_splits(splits: list[Split], length: int) -> Split:
    unused = Split(-1, 0, 0, 0, 0, 0, 0, 0, 0.0, 0.0)
    fields = zip(*splits, *[unused] * (length - len(splits)), strict=True)
    dtypes = (np.float32 if isinstance(example, float) else np.int32 for example in unused)
    return Split(*map(np.array, fields, dtypes))
