"""Growing one tree, best leaf first, as one compiled loop. The host waits for none of its splits.

Each turn of the loop searches the two newest leaves, and then splits the best of all leaves.

Node 0 is the root, and split s makes the nodes 2s + 1 and 2s + 2. So the root counts as the second
child of a split −1, whose first subset is the set of all vertices.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.search import FORBIDDEN, Limits, best_split
from tabtree.models.treeg.split_function import Array, Split, apply_split, initial_subsets
from tabtree.models.treeg.table.features import FeatureBlocks
from tabtree.models.treeg.table.filling import Parent, Request, fill_table
from tabtree.models.treeg.table.plan import Plan

_MIN_RELATIVE_GAIN = 1e-6  # of Σ g²/h. Less is rounding, as in a node that is already pure.
# On loops within loops this pass takes over a quarter of the compilation, and gains nothing.
_COMPILER_OPTIONS = {"xla_disable_hlo_passes": "while-loop-invariant-code-motion"}


class Tree(NamedTuple):
    """Holds one tree, or several stacked on a first axis."""

    splits: Split  # arrays of max_leaves − 1
    values: Array  # [nodes, outputs]; zero but at the leaves


class GrowthSettings(NamedTuple):
    """Holds the settings that reach the program as data, so that other values compile nothing."""

    limits: Limits
    max_depth: int
    min_gain: float
    fills_root: bool  # whether the root's slot of the table is yet to be computed


class Draws(NamedTuple):
    """Holds what the host drew for this tree. Each search takes the next row of the last two."""

    features: FeatureBlocks
    allowed_kinds: Array  # bool [searches, kinds]
    cuts: Array | None  # for a randomised tree, `best_split`'s draws: [searches, 2, columns]


class _PartialTree(NamedTuple):
    """The state of the loop. Splits are held as `_pack` packs them."""

    table: jax.Array
    has_vertices: jax.Array  # whether each slot's subset has any in each graph: bool [slots, rows]
    node_of_row: jax.Array
    subsets: jax.Array  # bool [nodes, vertices]
    splits: jax.Array  # [splits, fields]: those made so far
    best: jax.Array  # [nodes, fields]: each leaf's best split. The gain is −∞ elsewhere.
    depths: jax.Array  # [nodes]
    ancestors: jax.Array  # [nodes, pairs of slots]: the split whose subsets each pair holds
    sums: jax.Array  # [nodes, channels], of the statistics; zero but at the leaves
    parent_slot: Array = 0  # which holds the subset that the last split cut
    n_splits: Array = 0
    n_searches: Array = 0
    is_growing: Array = True


def unused_splits(count: int) -> Split:
    """Returns the arrays of a tree with room for so many splits, none of which is made."""
    integers, floats = np.zeros(count, np.int32), np.zeros(count, np.float32)
    zeros = Split._make([integers] * len(Split._fields))
    return zeros._replace(node=integers - 1, threshold=floats, gain=floats)


@partial(
    jax.jit, static_argnums=(0, 1, 2), donate_argnames="table", compiler_options=_COMPILER_OPTIONS
)
def grow_tree(
    plan: Plan,
    n_bins: int | None,
    max_leaves: int,
    packed: Packed,
    is_training: jax.Array,
    statistics: jax.Array,
    settings: GrowthSettings,
    draws: Draws,
    table: jax.Array,
) -> tuple[Tree, jax.Array, jax.Array, jax.Array]:
    """Grows a tree whose leaves hold the Newton step −G / (H + λ).

    Args:
        plan: The kinds of candidate.
        n_bins: The number of histogram bins, or None for exact splits.
        max_leaves: The most leaves.
        packed: The graphs.
        is_training: The rows that the search sees, bool [rows]. The others are only routed.
        statistics: Each row's gradients, Hessian and count, [rows, channels].
        settings: What else limits the tree.
        draws: The tree's random choices.
        table: The table of candidates, which is overwritten.

    Returns:
        The tree; each row's leaf; the number of searches made; and the table, for the next tree.
    """
    n_nodes, n_ancestors = 2 * max_leaves - 1, (len(table) - plan.root_slot) // 2
    n_pairs = max(n_ancestors, 1)  # a split at depth k writes the pair of slots k mod n_pairs
    kinds = jnp.array([(*walk, aggregate) for walk, aggregate in plan.kinds], jnp.int32)
    features = draws.features
    n_blocks, block_size = features.numbers.shape
    kind_of_column, ranks = _kinds_and_ranks(plan, len(table), len(packed.features), features)
    limits = settings.limits
    gradients, hessians = statistics[:, :-2], statistics[:, -2]
    scale = (jnp.square(gradients).sum(axis=1) / jnp.where(hessians > 0, hessians, jnp.inf)).sum()
    min_gain = jnp.maximum(settings.min_gain, _MIN_RELATIVE_GAIN * scale)
    no_split = _pack(unused_splits(1)._replace(gain=np.full(1, -np.inf, np.float32)))[0]

    def search(tree: _PartialTree, node: jax.Array, may_split: jax.Array) -> _PartialTree:
        """Records one leaf's best split."""
        n_slots = plan.root_slot + 1 + 2 * jnp.minimum(tree.depths[node], n_ancestors)
        is_allowed = draws.allowed_kinds[tree.n_searches][kind_of_column]
        is_present = features.is_present
        if is_present is not None:  # an empty subset gives only zeros, too
            is_present = tree.has_vertices[:, None] & is_present
        best = best_split(
            n_bins,
            tree.table,
            jnp.where(is_allowed[:, None], ranks, FORBIDDEN),
            n_slots * may_split,
            (tree.node_of_row == node) & is_training,
            statistics,
            limits,
            None if draws.cuts is None else draws.cuts[tree.n_searches],
            is_present,
        )
        # From its position in the table back to the split's fields.
        slot, block = divmod(best.part, n_blocks)
        pair, side = divmod(slot - plan.root_slot - 1, 2)
        subset = jnp.where(slot > plan.root_slot, 2 * tree.ancestors[node, pair] + 1 + side, 0)
        feature = features.numbers[block, best.column % block_size]
        kind = kinds[kind_of_column[slot, best.column]]
        split = Split._make((node, subset, feature, *kind, best.threshold, best.gain))
        return tree._replace(
            best=_put_if(may_split, tree.best, node, split), n_searches=tree.n_searches + may_split
        )

    def search_newest(tree: _PartialTree) -> _PartialTree:
        """Adds the last split's subsets to the table, and searches its two children."""
        number, is_root = tree.n_splits - 1, tree.n_splits == 0
        children = 2 * number + jnp.array([1, 2])
        in_children = (tree.node_of_row == children[:, None]) & is_training
        sizes, depth = in_children.sum(axis=1), tree.depths[children[1]]
        may_split = (sizes >= 2 * limits.min_leaf_size) & (depth < settings.max_depth)
        may_split = jnp.where(is_root, children == 0, may_split)
        slot = plan.root_slot + jnp.where(is_root, 0, 1 + 2 * ((depth - 1) % n_pairs))
        needs_subsets = may_split.any() & (n_ancestors > 0)
        n_sides = jnp.where(is_root, settings.fills_root, 2 * needs_subsets)
        sides = jax.lax.dynamic_slice_in_dim(tree.subsets, jnp.maximum(children[0], 0), 2)
        is_chosen = (in_children & may_split[:, None]).any(axis=0)
        request = Request(sides, n_sides, slot, is_chosen, limits.min_leaf_size)
        if features.is_present is not None and n_ancestors:
            has_vertices = _graphs_with_vertices(packed, sides) | is_root
            request = request._replace(parent=Parent(tree.parent_slot, has_vertices))
            pair = slot + jnp.arange(2)
            updated = jnp.where(is_chosen, has_vertices, tree.has_vertices[pair])
            tree = tree._replace(has_vertices=tree.has_vertices.at[pair].set(updated))
        tree = tree._replace(table=fill_table(plan, packed, features, request, tree.table))
        return jax.lax.fori_loop(
            0, 2, lambda i, tree: search(tree, children[i], may_split[i]), tree
        )

    def split_best(tree: _PartialTree) -> _PartialTree:
        """Splits the leaf with the highest gain, or ends the growth if that gain is too low."""
        node, number = _unpack(tree.best).gain.argmax(), tree.n_splits
        split = _unpack(tree.best[node])
        is_made, children = split.gain > min_gain, 2 * number + jnp.array([1, 2])
        split = split._replace(node=jnp.where(is_made, node, -1))
        node_of_row, subsets = apply_split(
            plan.aggregates, packed, split, number, tree.node_of_row, tree.subsets
        )
        depth = tree.depths[node]
        maker, side = divmod(split.subset - 1, 2)
        parent_slot = jnp.where(
            maker < 0, 0, 1 + 2 * (tree.ancestors[node] == maker).argmax() + side
        )
        ancestors = tree.ancestors[node].at[depth % n_pairs].set(number)
        sums = jnp.where((node_of_row == children[:, None])[..., None], statistics, 0).sum(axis=1)
        return tree._replace(
            node_of_row=node_of_row,
            subsets=subsets,
            splits=_put_if(is_made, tree.splits, number, split),
            best=tree.best.at[node].set(no_split),
            depths=tree.depths.at[children].set(depth + 1),
            ancestors=tree.ancestors.at[children].set(ancestors),
            sums=tree.sums.at[children].set(sums).at[node].multiply(~is_made),
            parent_slot=plan.root_slot + parent_slot,
            n_splits=number + 1,
            is_growing=is_made & (number + 2 < max_leaves),
        )

    no_sums = jnp.zeros((n_nodes, statistics.shape[1]), jnp.float32)
    root = _PartialTree(
        table=table,
        has_vertices=jnp.ones((len(table), len(is_training)), bool),
        node_of_row=jnp.zeros(len(is_training), jnp.int32),
        subsets=initial_subsets(packed.real, max_leaves - 1),
        splits=_pack(unused_splits(max_leaves - 1)),
        best=jnp.tile(no_split, (n_nodes, 1)),
        depths=jnp.zeros(n_nodes, jnp.int32),
        ancestors=jnp.zeros((n_nodes, n_pairs), jnp.int32),
        sums=no_sums.at[0].set(statistics.sum(axis=0)),
    )
    tree = jax.lax.while_loop(
        lambda tree: tree.is_growing, lambda tree: split_best(search_newest(tree)), root
    )
    values = -tree.sums[:, :-2] / jnp.maximum(tree.sums[:, -2:-1] + limits.l2, 1e-12)
    return Tree(_unpack(tree.splits), values), tree.node_of_row, tree.n_searches, tree.table


def _graphs_with_vertices(packed: Packed, subsets: jax.Array) -> jax.Array:
    """Returns whether subsets, bool [subsets, vertices], meet each graph: bool [subsets, rows]."""
    by_chunk = subsets.reshape(len(subsets), -1, CHUNK).any(axis=2)
    by_graph = jnp.zeros((len(subsets), packed.n_rows), bool)
    return by_graph.at[:, packed.graph_of_chunk].max(by_chunk, mode="drop")


def _kinds_and_ranks(
    plan: Plan, n_slots: int, n_features: int, features: FeatureBlocks
) -> tuple[jax.Array, jax.Array]:
    """Returns each column's index in `plan.kinds`, [slots, columns], and `best_split`'s ranks.

    Ties go to the set of all vertices, then to the earlier kind, then to the earlier feature.
    """
    slots, kinds = np.arange(n_slots), plan.kinds
    indices = np.array([[kinds.index(kind) for kind in in_slot] for in_slot in plan.slot_kinds])
    indices = indices[np.minimum(slots, plan.root_slot)]
    kind_ranks = np.maximum(slots - plan.root_slot, 0)[:, None] * len(kinds) + indices
    ranks = n_features * jnp.asarray(kind_ranks)[:, None, :, None] + features.numbers[:, None]
    n_blocks, block_size = features.numbers.shape
    return jnp.asarray(indices.repeat(block_size, axis=1)), ranks.reshape(n_slots, n_blocks, -1)


def _pack(split: Split) -> jax.Array:
    """Returns int32 [..., fields], with floats as bits. One array compiles faster than ten."""
    return jnp.stack([jnp.asarray(field).view(jnp.int32) for field in split], axis=-1)


def _unpack(fields: jax.Array) -> Split:
    pairs = zip(jnp.unstack(fields, axis=-1), unused_splits(0), strict=True)
    return Split._make(field.view(like.dtype) for field, like in pairs)


def _put_if(condition: jax.Array, splits: jax.Array, index: jax.Array, split: Split) -> jax.Array:
    return splits.at[index].set(jnp.where(condition, _pack(split), splits[index]))
