"""The host's side of growing trees: what all trees of a fit share, and each one's random draws."""

import copy
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.models.treeg.candidates import Plan, fill_table
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.growth import NO_NODE, Draws, GrowthSettings, Tree, grow_tree
from tabtree.models.treeg.layout.packing import Packed
from tabtree.models.treeg.search import Limits
from tabtree.models.treeg.split_function import initial_subsets

_MAX_GRAPH_BLOCK, _MAX_VERTEX_BLOCK = 48, 64  # features at a time, in each kind of task


class TreeGrower:
    """Grows the trees of one fit. The candidates on the set of all vertices are computed once."""

    def __init__(self, config: Config, packed: Packed, n_rows: int) -> None:
        """Makes room for the table of candidates, for the first `n_rows` rows of `packed`."""
        self._config, self._packed = config, packed
        self._plan = Plan.of(config, packed)
        self._walk_types = np.array([walk.walk_type for walk, _ in self._plan.kinds])
        self._has_no_steps = np.array([walk.walk_length == 0 for walk, _ in self._plan.kinds])
        n_kinds = len(self._plan.kinds)

        self._n_features = len(packed.features)
        self._n_drawn = math.ceil(config.feature_share * self._n_features)
        max_block = _MAX_GRAPH_BLOCK if packed.vertex_of_row is None else _MAX_VERTEX_BLOCK
        n_blocks = math.ceil(self._n_drawn / max_block)
        self._block_size = math.ceil(self._n_drawn / n_blocks)
        n_ancestors = min(config.max_ancestor_distance, config.max_depth - 1, config.max_leaves - 2)
        self._n_slots = 1 + 2 * n_ancestors

        n_columns = max(self._n_features, self._n_slots * self._n_drawn) * n_kinds
        remedy = "Lower 'feature_share', 'max_walk_length' or 'max_ancestor_distance'."
        require_fits(packed.n_rows * n_columns, "The table of candidate splits", remedy)
        require_fits(
            config.max_leaves * len(packed.real) // 2, "The subsets", "Lower 'max_leaves'."
        )

        is_row = np.arange(packed.n_rows) < n_rows
        self._root_of_row = jax.device_put(np.where(is_row, 0, NO_NODE).astype(np.int32))
        self._use_features(np.arange(self._n_features))
        slot_shape = len(self._features), packed.n_rows, n_kinds * self._block_size
        # With all features, the first tree fills slot 0 and the others keep it. Otherwise each
        # tree copies its features' columns from `_root_slot`.
        self._is_blank, self._root_slot = self._n_drawn == self._n_features, None
        if self._is_blank:
            self._table = jnp.zeros((self._n_slots, *slot_shape), jnp.float32)
        else:
            (self._root_slot,) = fill_table(
                self._plan,
                packed,
                self._blocks,
                subsets=initial_subsets(packed.real, 1),
                number=-1,
                node_of_row=self._root_of_row,
                slot=0,
                n_sides=1,
                table=jnp.zeros((1, *slot_shape), jnp.float32),
            )

    def grow(
        self, statistics: jax.Array, l2: float, generator: np.random.Generator
    ) -> tuple[Tree, jax.Array, jax.Array]:
        """Starts one tree on the device, and does not wait for it.

        Args:
            statistics: Each row's gradients, Hessian and count, [rows, channels].
            l2: λ.
            generator: Gives the tree's features. The searches' draws come from a copy of it, since
                their number is not known yet: call `draw_searches` with it once it is.

        Returns:
            The tree, each row's leaf, and the number of searches.
        """
        config = self._config
        if self._root_slot is not None:
            drawn = generator.choice(self._n_features, self._n_drawn, replace=False)
            self._use_features(np.sort(drawn))
            self._table = _table_for(self._root_slot, self._features, self._n_slots)
        max_searches = 2 * config.max_leaves - 3
        allowed_kinds, cuts = self.draw_searches(copy.deepcopy(generator), max_searches)
        limits = Limits(float(config.min_leaf_size), float(l2))
        tree, leaves, n_searches, self._table = grow_tree(
            self._plan,
            config.n_bins,
            config.max_leaves,
            self._packed,
            self._root_of_row,
            statistics,
            GrowthSettings(limits, config.max_depth, float(config.min_gain), self._is_blank),
            Draws(self._features, self._blocks, allowed_kinds, cuts),
            self._table,
        )
        self._is_blank = False
        return tree, leaves, n_searches

    def draw_searches(
        self, generator: np.random.Generator, n_searches: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Draws for each search the kinds that it may use and, in a randomised tree, its cuts.

        Each walk type is allowed with the probability `walk_type_share`, and one always is. Walks
        of length 0 always are.
        """
        by_type, cuts = np.empty((n_searches, self._walk_types.max() + 1)), None
        if self._config.ensemble == "randomised":
            cuts = np.empty((n_searches, 2, len(self._walk_types) * self._block_size), np.float32)
        for search in range(n_searches):
            generator.random(out=by_type[search])
            if cuts is not None:
                generator.random(dtype=np.float32, out=cuts[search])
        by_kind = by_type[:, self._walk_types]
        is_lowest = by_kind == by_kind.min(axis=1, keepdims=True)
        return self._has_no_steps | (by_kind < self._config.walk_type_share) | is_lowest, cuts

    def _use_features(self, features: np.ndarray) -> None:
        """Lays the features out in blocks. Spare entries repeat some, which changes no choice."""
        shape = math.ceil(len(features) / self._block_size), self._block_size
        self._features = np.resize(features, shape).astype(np.int32)
        self._blocks = _feature_blocks(self._packed.features, self._features)


@jax.jit
def _feature_blocks(values: jax.Array, features: jax.Array) -> jax.Array:
    """Returns the features' values: [blocks, vertices, block]."""
    return values[features].transpose(0, 2, 1)


@partial(jax.jit, static_argnums=2)
def _table_for(root_slot: jax.Array, features: jax.Array, n_slots: int) -> jax.Array:
    """Returns a fresh table for the drawn features, with their part of `root_slot` in slot 0."""
    n_blocks, block_size = features.shape
    by_feature = root_slot.reshape(*root_slot.shape[:2], -1, block_size)
    block, in_block = divmod(features, block_size)
    drawn = by_feature[block, :, :, in_block]  # [blocks, block, rows, kinds]
    drawn = drawn.transpose(0, 2, 3, 1).reshape(1, n_blocks, root_slot.shape[1], -1)
    return jnp.pad(drawn, ((0, n_slots - 1), (0, 0), (0, 0), (0, 0)))
