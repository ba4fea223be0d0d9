"""The host's side of growing trees: what all trees of a fit share, and each one's random draws."""

import copy
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.growth import Draws, GrowthSettings, Tree, grow_tree
from tabtree.models.treeg.layout.packing import Packed
from tabtree.models.treeg.search import Limits
from tabtree.models.treeg.table.features import FeatureBlocker
from tabtree.models.treeg.table.filling import Request, blank_table, fill_table
from tabtree.models.treeg.table.plan import Plan


class TreeGrower:
    """Grows the trees of one fit. The candidates on the set of all vertices are computed once."""

    def __init__(self, config: Config, packed: Packed, n_rows: int) -> None:
        """Makes room for the table of candidates. The first `n_rows` rows of `packed` train."""
        self._config, self._packed = config, packed
        self._plan = plan = Plan.of(config, packed)
        self._walk_types = np.array([walk.walk_type for walk, _ in plan.kinds])
        self._has_no_steps = np.array([walk.walk_length == 0 for walk, _ in plan.kinds])

        self._n_features = len(packed.features)
        self._n_drawn = math.ceil(config.feature_share * self._n_features)
        self._blocker = FeatureBlocker(plan, packed, self._n_drawn)
        n_ancestors = min(config.max_ancestor_distance, config.max_depth - 1, config.max_leaves - 2)
        n_root_slots, n_kinds = plan.root_slot + 1, len(plan.slot_kinds[0])
        self._n_slots = n_root_slots + (2 * n_ancestors if plan.subset_kinds else 0)
        self._n_columns = n_kinds * self._blocker.block_size

        n_values = max(n_root_slots * self._n_features, self._n_slots * self._n_drawn) * n_kinds
        remedy = "Lower 'feature_share', 'max_walk_length' or 'max_ancestor_distance'."
        require_fits(packed.n_rows * n_values, "The table of candidate splits", remedy)
        require_fits(
            config.max_leaves * len(packed.real) // 2, "The subsets", "Lower 'max_leaves'."
        )

        self._is_training = jax.device_put(np.arange(packed.n_rows) < n_rows)
        self._features = self._blocker.blocks_of(np.arange(self._n_features))
        # With all features, the first tree fills the root's slot and the others keep it. Otherwise
        # each tree copies its features' columns from `_root_table`.
        self._is_blank, self._root_table = self._n_drawn == self._n_features, None
        if self._is_blank:
            self._table = blank_table(plan, self._n_slots, packed, self._features)
        else:
            request = Request(jnp.stack([packed.real] * 2), 1, plan.root_slot, self._is_training, 0)
            blank = blank_table(plan, n_root_slots, packed, self._features)
            self._root_table = fill_table(plan, packed, self._features, request, blank)
            _, self._root_places = np.unique(self._features.numbers, return_index=True)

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
        if self._root_table is not None:
            drawn = generator.choice(self._n_features, self._n_drawn, replace=False)
            self._features = self._blocker.blocks_of(np.sort(drawn))
            places = self._root_places[self._features.numbers]
            self._table = _table_for(self._root_table, places, self._n_slots)
        max_searches = 2 * config.max_leaves - 3
        allowed_kinds, cuts = self.draw_searches(copy.deepcopy(generator), max_searches)
        limits = Limits(float(config.min_leaf_size), float(l2))
        tree, leaves, n_searches, self._table = grow_tree(
            self._plan,
            config.n_bins,
            config.max_leaves,
            self._packed,
            self._is_training,
            statistics,
            GrowthSettings(limits, config.max_depth, float(config.min_gain), self._is_blank),
            Draws(self._features, allowed_kinds, cuts),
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
            cuts = np.empty((n_searches, 2, self._n_columns), np.float32)
        for search in range(n_searches):
            generator.random(out=by_type[search])
            if cuts is not None:
                generator.random(dtype=np.float32, out=cuts[search])
        by_kind = by_type[:, self._walk_types]
        is_lowest = by_kind == by_kind.min(axis=1, keepdims=True)
        return self._has_no_steps | (by_kind < self._config.walk_type_share) | is_lowest, cuts


@partial(jax.jit, static_argnums=2)
def _table_for(root_table: jax.Array, places: jax.Array, n_slots: int) -> jax.Array:
    """Returns a fresh table that starts with the slots of `root_table`, for some of its features.

    `places`, int [blocks, block], counts those features through all the blocks of `root_table`.
    """
    (n_blocks, block_size), (n_root_slots, _, n_rows, _) = places.shape, root_table.shape
    by_feature = root_table.reshape(*root_table.shape[:3], -1, block_size)
    block, in_block = divmod(places, block_size)
    drawn = by_feature[:, block, :, :, in_block]  # [blocks, block, slots, rows, kinds]
    drawn = drawn.transpose(2, 0, 3, 4, 1).reshape(n_root_slots, n_blocks, n_rows, -1)
    return jnp.pad(drawn, ((0, n_slots - n_root_slots), (0, 0), (0, 0), (0, 0)))
