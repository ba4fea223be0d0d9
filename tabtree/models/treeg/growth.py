"""Growing one tree, best leaf first, as one compiled loop. The host waits for none of its splits.

Node 0 is the root, and split s makes the nodes 2s + 1 and 2s + 2. So the root counts as the second
child of a split −1, whose first subset is the whole vertex set.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.treeg.candidates import Plan, fill_table
from tabtree.models.treeg.layout.packing import Packed
from tabtree.models.treeg.search import Limits, best_split
from tabtree.models.treeg.split_function import Split, apply_split, initial_subsets

NO_NODE = -2  # of a row that is padding
_NOISE = 1e-6  # a gain below this share of Σ g²/h is rounding, as in a node that is already pure


class Tree(NamedTuple):
    splits: Split  # arrays of max_leaves − 1
    values: Any  # [nodes, outputs]; zero but at the leaves


class Rules(NamedTuple):
    """Settings that reach the program as data."""

    limits: Limits
    max_depth: int
    min_gain: float
    fills_root: bool  # whether slot 0 of the table is yet to be computed


class Choices(NamedTuple):
    """What the host drew for this tree. Each search of a node takes the next of the last two."""

    features: Any  # int [blocks, block]
    blocks: Any  # their values: [blocks, vertices, block]
    allowed: Any  # bool [searches, kinds]
    cuts: Any  # None, or for a randomised tree `best_split`'s draws: [searches, 2, columns]


class Growing(NamedTuple):
    table: jax.Array
    nodes: jax.Array  # of each row
    subsets: jax.Array
    splits: jax.Array  # [splits, fields], as `_as_line` has them: those made so far
    best: jax.Array  # [nodes, fields]: each leaf's best split. The gain is −∞ elsewhere.
    depths: jax.Array  # [nodes]
    ancestors: jax.Array  # [nodes, pairs of slots]: the split whose subsets each pair holds
    sums: jax.Array  # [nodes, channels], of the statistics; zero but at the leaves
    n_splits: Any = 0
    n_searches: Any = 0
    goes_on: Any = True


def unused_splits(count: int) -> Split:
    whole, real = np.zeros(count, np.int32), np.zeros(count, np.float32)
    return Split(whole - 1, whole, whole, whole, whole, whole, whole, whole, real, real)


# On loops within loops this pass takes over a quarter of the compilation, and gains nothing.
_OPTIONS = {"xla_disable_hlo_passes": "while-loop-invariant-code-motion"}


@partial(jax.jit, static_argnums=(0, 1, 2), donate_argnames="table", compiler_options=_OPTIONS)
def grow_tree(
    plan: Plan,
    n_bins: int | None,
    max_leaves: int,
    packed: Packed,
    roots: jax.Array,
    statistics: jax.Array,
    rules: Rules,
    choices: Choices,
    table: jax.Array,
) -> tuple[Tree, jax.Array, jax.Array, jax.Array]:
    """A tree whose leaves hold −G / (H + λ); each row's leaf; the count of searches; the table.

    `roots` is 0 for each row, or `NO_NODE`. `statistics` are those of `search.py`.
    """
    n_nodes, reach = 2 * max_leaves - 1, len(table) // 2
    kinds = jnp.array([(*walk, aggregate) for walk, aggregate in plan.kinds], jnp.int32)
    n_blocks, block = choices.features.shape
    gradients, hessians = statistics[:, :-2], statistics[:, -2]
    scale = (jnp.square(gradients).sum(axis=1) / jnp.where(hessians > 0, hessians, jnp.inf)).sum()
    least_gain = jnp.maximum(rules.min_gain, _NOISE * scale)
    nothing = _as_line(unused_splits(1)._replace(gain=np.full(1, -np.inf, np.float32)))[0]

    def search(tree: Growing, node: jax.Array, is_open: jax.Array) -> Growing:
        n_slots = is_open * (1 + 2 * jnp.minimum(tree.depths[node], reach))
        allowed = jnp.repeat(choices.allowed[tree.n_searches], block)
        cuts = None if choices.cuts is None else choices.cuts[tree.n_searches]
        found = best_split(
            n_bins, tree.table, allowed, n_slots, tree.nodes, node, statistics, rules.limits, cuts
        )
        (slot, part), (kind, place) = divmod(found.part, n_blocks), divmod(found.column, block)
        pair, side = divmod(slot - 1, 2)
        subset = jnp.where(slot > 0, 2 * tree.ancestors[node, pair] + 1 + side, 0)
        feature = choices.features[part, place]
        split = Split._make((node, subset, feature, *kinds[kind], found.threshold, found.gain))
        return tree._replace(
            best=_put(tree.best, node, split, is_open), n_searches=tree.n_searches + is_open
        )

    def search_newest(tree: Growing) -> Growing:
        number, is_root = tree.n_splits - 1, tree.n_splits == 0
        children = 2 * number + jnp.array([1, 2])
        sizes, depth = (tree.nodes == children[:, None]).sum(axis=1), tree.depths[children[1]]
        are_open = (sizes >= 2 * rules.limits.min_leaf_size) & (depth < rules.max_depth)
        are_open = jnp.where(is_root, children == 0, are_open)
        slot = jnp.where(is_root, 0, 1 + 2 * ((depth - 1) % max(reach, 1)))
        n_sides = jnp.where(is_root, rules.fills_root, 2 * (are_open.any() & (reach > 0)))
        state = tree.subsets, number, tree.nodes, slot, n_sides, tree.table
        tree = tree._replace(table=fill_table(plan, packed, choices.blocks, *state))
        return jax.lax.fori_loop(0, 2, lambda i, own: search(own, children[i], are_open[i]), tree)

    def split_best(tree: Growing) -> Growing:
        node, number = _as_split(tree.best).gain.argmax(), tree.n_splits
        split = _as_split(tree.best[node])
        is_made, children = split.gain > least_gain, 2 * number + jnp.array([1, 2])
        split = split._replace(node=jnp.where(is_made, node, -1))
        nodes, subsets = apply_split(
            plan.aggregates, packed, split, number, tree.nodes, tree.subsets
        )
        depth = tree.depths[node]
        ancestors = tree.ancestors[node].at[depth % max(reach, 1)].set(number)
        sums = jnp.where((nodes == children[:, None])[..., None], statistics, 0).sum(axis=1)
        return tree._replace(
            nodes=nodes,
            subsets=subsets,
            splits=_put(tree.splits, number, split, is_made),
            best=tree.best.at[node].set(nothing),
            depths=tree.depths.at[children].set(depth + 1),
            ancestors=tree.ancestors.at[children].set(ancestors),
            sums=tree.sums.at[children].set(sums).at[node].multiply(~is_made),
            n_splits=number + 1,
            goes_on=is_made & (number + 2 < max_leaves),
        )

    start = Growing(
        table,
        roots,
        initial_subsets(packed.real, max_leaves - 1),
        _as_line(unused_splits(max_leaves - 1)),
        jnp.tile(nothing, (n_nodes, 1)),
        jnp.zeros(n_nodes, jnp.int32),
        jnp.zeros((n_nodes, max(reach, 1)), jnp.int32),
        jnp.zeros((n_nodes, statistics.shape[1]), jnp.float32).at[0].set(statistics.sum(axis=0)),
    )
    tree = jax.lax.while_loop(
        lambda own: own.goes_on, lambda own: split_best(search_newest(own)), start
    )
    values = -tree.sums[:, :-2] / jnp.maximum(tree.sums[:, -2:-1] + rules.limits.l2, 1e-12)
    return Tree(_as_split(tree.splits), values), tree.nodes, tree.n_searches, tree.table


def _as_line(split: Split) -> jax.Array:
    """int32 [..., fields], with the floats as their bits. One array compiles faster than ten."""
    return jnp.stack([jnp.asarray(field).view(jnp.int32) for field in split], axis=-1)


def _as_split(line: jax.Array) -> Split:
    pairs = zip(jnp.unstack(line, axis=-1), unused_splits(0), strict=True)
    return Split(*(field.view(like.dtype) for field, like in pairs))


def _put(lines: jax.Array, place: jax.Array, split: Split, is_wanted: jax.Array) -> jax.Array:
    return lines.at[place].set(jnp.where(is_wanted, _as_line(split), lines[place]))
