"""The split function φ. The search for a split and the routing of rows both compute it here.

    v = (A^d ∘ M_r(S)) · f_k        a vertex task tests v_i > θ, and a graph task AGG(v) > θ

r is a row of `walks.WALK_TYPES`, AGG a row of `aggregates.AGGREGATES`, and A one of the matrices
of `steps.py`. AGG is taken over the vertices at which the walks may end.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tabtree.models.treeg.aggregates import Aggregate, VertexValues
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.walks import WALK_TYPES, Ends, WalkType, step


def walk_values(
    kind: WalkType,
    walk: Callable[[Ends], jax.Array],
    returns: jax.Array,
    features: jax.Array,
    subset: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """A^d·(starts ∘ f), or its closed walks alone; and the vertices at which that is v.

    `walk(starts)` gives that product, which the search shares between candidates. `returns` is
    diag(A^d). Values are [vertices..., block], and masks [vertices...].
    """
    closed = jnp.where(kind.starts(subset), returns, 0)[..., None] * features
    return jnp.where(kind.closed, closed, walk(kind.starts)), kind.ends(subset)


class Split(NamedTuple):
    """Scalars for one split, or arrays over the splits of a tree, in the order they were made.

    Node 0 is the root. Split s makes the nodes 2s + 1 ("no") and 2s + 2 ("yes"), and the subsets
    with the same numbers: the paper's S₋ and S₊. Subset 0 is the whole vertex set.
    """

    node: Any  # the node that it splits; −1 marks an unused place in a tree's arrays
    subset: Any  # the paper's ancestor pointer and side, in one number
    feature: Any
    walk_type: Any  # a place in `WALK_TYPES`
    walk_length: Any
    reverse: Any  # 1 to walk against the edges
    edge_label: Any  # 0 to walk on all edges, or from 1 on those of one label
    aggregate: Any  # a place in the setting `aggregates`
    threshold: Any
    gain: Any


def split_values(
    aggregates: Sequence[Aggregate], packed: Packed, split: Split, subset: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """φ for each row, and the two subsets that the split makes: bool [2, vertices]."""
    kind, feature = _traced_walk_type(split.walk_type), packed.features[split.feature]
    # Undirected graphs have one matrix for both ways.
    steps = [partial(step, matrix) for pair in packed.matrices for matrix in pair]
    n_ways = len(packed.matrices[0])
    one_step = partial(
        jax.lax.switch, split.edge_label * n_ways + jnp.minimum(split.reverse, n_ways - 1), steps
    )

    def walk(starts: Ends) -> jax.Array:
        length, start = split.walk_length * ~kind.closed, jnp.where(starts(subset), feature, 0)
        return jax.lax.fori_loop(0, length, lambda _, values: one_step(values), start)[:, None]

    returns = packed.cycles[split.edge_label, split.walk_length]
    v, ends = walk_values(kind, walk, returns, feature[:, None], subset)
    if packed.rows is not None:
        values, above = jnp.where(ends, v[:, 0], 0)[packed.rows], v[:, 0] > split.threshold
        return values, _sides(subset, above)

    def within(mask: jax.Array) -> VertexValues:
        chunks = [v.reshape(-1, CHUNK, 1)], [mask.reshape(-1, CHUNK)]
        return VertexValues(*chunks, packed.owners, packed.n_rows)

    counted = within(ends & packed.real)
    values = jax.lax.switch(split.aggregate, [partial(one.apply, counted) for one in aggregates])
    adds_up = jnp.array([one.adds_up for one in aggregates])[split.aggregate]
    limits = split.threshold / jnp.where(adds_up, jnp.maximum(within(subset).size.ravel(), 1), 1)
    above = (v.reshape(-1, CHUNK) > limits[packed.owners, None]).ravel()
    return values.ravel(), _sides(subset, above)


def _sides(subset: jax.Array, above: jax.Array) -> jax.Array:
    return subset & (above == jnp.array([[False], [True]]))


def _traced_walk_type(place: jax.Array) -> WalkType:
    """The table's row at a place that is not known while compiling."""
    starts, ends, closed, _ = zip(*WALK_TYPES.values(), strict=True)

    def chosen(column: Sequence[Ends]) -> Ends:
        return lambda subset: jax.lax.select_n(place, *(own(subset) for own in column))

    return WalkType(chosen(starts), chosen(ends), jnp.array(closed)[place], "")


@partial(jax.jit, static_argnums=0)
def apply_split(
    aggregates: tuple[Aggregate, ...],
    packed: Packed,
    split: Split,
    number: jax.Array,
    nodes: jax.Array,
    subsets: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Moves the split's rows to its children, and adds its two subsets to `subsets`."""
    values, made = split_values(aggregates, packed, split, subsets[split.subset])
    nodes = jnp.where(nodes == split.node, 2 * number + 1 + (values > split.threshold), nodes)
    return nodes, jax.lax.dynamic_update_slice_in_dim(subsets, made, 2 * number + 1, 0)


@partial(jax.jit, static_argnums=1)
def initial_subsets(real: jax.Array, n_splits: int) -> jax.Array:
    return jnp.zeros((2 * n_splits + 1, len(real)), bool).at[0].set(real)


@partial(jax.jit, static_argnums=0)
def route(
    aggregates: tuple[Aggregate, ...], packed: Packed, splits: Split
) -> tuple[jax.Array, jax.Array]:
    """The leaf of each row under one tree, and the tree's subsets: bool [nodes, vertices]."""

    def one_split(number: jax.Array, state: tuple) -> tuple[jax.Array, jax.Array]:
        split = Split(*(field[number] for field in splits))
        return apply_split(aggregates, packed, split, number, *state)

    start = jnp.zeros(packed.n_rows, jnp.int32), initial_subsets(packed.real, len(splits.node))
    return jax.lax.fori_loop(0, (splits.node >= 0).sum(), one_split, start)
