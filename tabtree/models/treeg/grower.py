"""What all trees of a fit share, and the random choices of each."""

import copy
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.models.treeg.candidates import Plan, fill_table
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.growth import NO_NODE, Choices, Rules, Tree, grow_tree
from tabtree.models.treeg.layout.packing import Packed
from tabtree.models.treeg.search import Limits
from tabtree.models.treeg.split_function import initial_subsets

_GRAPH_BLOCK, _VERTEX_BLOCK = 48, 64  # features at a time


class Grower:
    """Holds above all the candidates on the whole vertex set, which are computed once."""

    def __init__(self, config: Config, packed: Packed, n_rows: int) -> None:
        self._config, self._packed = config, packed
        self._plan = Plan.of(config, packed)
        self._types, lengths = np.array([walk[:2] for walk, _ in self._plan.kinds]).T
        self._stays = lengths == 0
        self._n_features = len(packed.features)
        self._n_drawn = math.ceil(config.feature_share * self._n_features)
        most = _GRAPH_BLOCK if packed.rows is None else _VERTEX_BLOCK
        self._block = math.ceil(self._n_drawn / math.ceil(self._n_drawn / most))
        reach = min(config.max_ancestor_distance, config.max_depth - 1, config.max_leaves - 2)
        self._n_slots = 1 + 2 * reach

        n_columns = max(self._n_features, self._n_slots * self._n_drawn) * len(self._types)
        remedy = "Lower 'feature_share', 'max_walk_length' or 'max_ancestor_distance'."
        require_fits(packed.n_rows * n_columns, "The table of candidate splits", remedy)
        require_fits(
            config.max_leaves * len(packed.real) // 2, "The subsets", "Lower 'max_leaves'."
        )

        is_row = np.arange(packed.n_rows) < n_rows
        self._roots = jax.device_put(np.where(is_row, 0, NO_NODE).astype(np.int32))
        self._features = self._in_blocks(np.arange(self._n_features))
        self._blocks = _feature_blocks(packed.features, self._features)
        shape = len(self._features), packed.n_rows, len(self._types) * self._block
        self._is_blank, self._whole = self._n_drawn == self._n_features, None
        if self._is_blank:  # the first tree fills its slot 0
            self._table = jnp.zeros((self._n_slots, *shape), jnp.float32)
        else:
            root = initial_subsets(packed.real, 1), -1, self._roots, 0, 1
            blank = jnp.zeros((1, *shape), jnp.float32)
            self._whole = fill_table(self._plan, packed, self._blocks, *root, blank)[0]

    def grow(
        self, statistics: jax.Array, l2: float, generator: np.random.Generator
    ) -> tuple[Tree, jax.Array, jax.Array]:
        """A tree, each row's leaf, and the count of its searches. All are left on the device.

        The searches' draws are taken from a copy of the generator: `advance` catches it up.
        """
        config, packed = self._config, self._packed
        if self._whole is not None:
            drawn = np.sort(generator.choice(self._n_features, self._n_drawn, replace=False))
            self._features = self._in_blocks(drawn)
            self._blocks = _feature_blocks(packed.features, self._features)
            self._table = _drawn_table(self._whole, self._features, self._n_slots)
        draws = self.advance(copy.deepcopy(generator), 2 * config.max_leaves - 3)
        limits = Limits(float(config.min_leaf_size), float(l2))
        tree, leaves, n_searches, self._table = grow_tree(
            self._plan,
            config.n_bins,
            config.max_leaves,
            packed,
            self._roots,
            statistics,
            Rules(limits, config.max_depth, float(config.min_gain), self._is_blank),
            Choices(self._features, self._blocks, *draws),
            self._table,
        )
        self._is_blank = False
        return tree, leaves, n_searches

    def advance(
        self, generator: np.random.Generator, n_searches: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Draws for each search the kinds that it may use and, in a randomised tree, its cuts.

        Each walk type has the chance `walk_type_share`, and one always wins. Length 0 is free.
        """
        draws, cuts = np.empty((n_searches, self._types.max() + 1)), None
        if self._config.ensemble == "randomised":
            cuts = np.empty((n_searches, 2, len(self._types) * self._block), np.float32)
        for search in range(n_searches):
            generator.random(out=draws[search])
            if cuts is not None:
                generator.random(dtype=np.float32, out=cuts[search])
        draws = draws[:, self._types]
        is_least = draws == draws.min(axis=1, keepdims=True)
        return self._stays | (draws < self._config.walk_type_share) | is_least, cuts

    def _in_blocks(self, features: np.ndarray) -> np.ndarray:
        """[blocks, block]. Spare places repeat features, which changes no choice."""
        shape = math.ceil(len(features) / self._block), self._block
        return np.resize(features, shape).astype(np.int32)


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
