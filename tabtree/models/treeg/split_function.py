"""The paper's split function φ, and routing rows through a tree of such splits.

    v = (A^d ∘ M_r(S)) · f_k        a vertex task tests v_i > θ, and a graph task AGG(v) > θ

r is a row of `walks.WALK_TYPES`, AGG a row of `aggregates.AGGREGATES`, and A one of the matrices
of `adjacency.py`. AGG is taken over the vertices at which the walks may end. The search for a split
and the routing of rows both compute v with `walk_values`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp

from tabtree.models.treeg.aggregates import Aggregate, VertexValues
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.walks import CARRIERS, WALK_TYPES, Carrier, Endpoints, WalkType

Array: TypeAlias = Any  # JAX's while a tree grows, and NumPy's in a fitted model


class Split(NamedTuple):
    """Holds scalars for one split, or arrays over a tree's splits in the order they were made.

    Node 0 is the root. Split s makes the nodes 2s + 1 ("no") and 2s + 2 ("yes"), and the subsets
    with the same numbers: the paper's S₋ and S₊. Subset 0 is the set of all vertices.
    """

    node: Array  # the node that it splits; −1 marks an unused entry in a tree's arrays
    subset: Array  # S: the paper's ancestor pointer and side, in one number
    feature: Array  # k
    walk_type: Array  # r: an index into `WALK_TYPES`
    walk_length: Array  # d
    reverse: Array  # 1 to walk against the edges
    edge_label: Array  # 0 to walk on all edges, or from 1 on those of one label
    aggregate: Array  # AGG: an index into `Config.aggregates_for`
    threshold: Array  # θ
    gain: Array

    def at(self, number: Array) -> Self:
        """Returns one of a tree's splits."""
        return type(self)(*(field[number] for field in self))


def walk_values(
    walk_type: WalkType,
    walk: Callable[[Endpoints], jax.Array],
    cycles: jax.Array,
    features: jax.Array,
    subset: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Computes v = (A^d ∘ M_r(S))·f, for a block of features.

    Args:
        walk_type: r.
        walk: Gives A^d·(starts(S) ∘ f) for `walk_type.starts`. The search shares that product
            between candidates.
        cycles: diag(A^d), [vertices, 1].
        features: f, [vertices, features].
        subset: S, bool [vertices, features]. Each column may have another.

    Returns:
        Values, [vertices, features], and the vertices at which walks may end, bool like S.
        v is those values there, and 0 elsewhere. The vertices may also lie on two axes.
    """
    closed = jnp.where(walk_type.starts(subset), cycles, 0) * features
    return jnp.where(walk_type.closed, closed, walk(walk_type.starts)), walk_type.ends(subset)


def split_values(
    aggregates: Sequence[Aggregate], packed: Packed, split: Split, subset: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns φ for each row, and the new subsets S₋ and S₊: bool [2, vertices]."""
    walk_type, feature = _traced_walk_type(split.walk_type), packed.features[split.feature]
    matrices = [matrix for directions in packed.matrices for matrix in directions]
    n_directions = len(packed.matrices[0])  # undirected graphs have one matrix for both
    which = split.edge_label * n_directions + jnp.minimum(split.reverse, n_directions - 1)
    n_steps = jnp.where(walk_type.closed, 0, split.walk_length)  # cycles are counted already

    def carry(carrier: Carrier, is_start: jax.Array) -> jax.Array:
        steps = [partial(carrier.step, matrix) for matrix in matrices]
        start = carrier.start(is_start, feature[:, None])
        walked = jax.lax.fori_loop(0, n_steps, lambda _, v: jax.lax.switch(which, steps, v), start)
        return carrier.finish(walked)

    def walk(starts: Endpoints) -> jax.Array:
        carriers = CARRIERS[: len(aggregates) if packed.per_vertex else 1]
        options = [partial(carry, carrier) for carrier in carriers]
        return jax.lax.switch(split.aggregate, options, starts(subset[:, None]))

    cycles = packed.cycles[split.edge_label, split.walk_length]
    v, ends = walk_values(walk_type, walk, cycles[:, None], feature[:, None], subset[:, None])
    if packed.vertex_of_row is not None:
        phi = jnp.where(ends, v, 0)[packed.vertex_of_row, 0]
        return phi, _partition(subset, v[:, 0] > split.threshold)

    def v_within(mask: jax.Array) -> VertexValues:
        values, masks = [v.reshape(-1, CHUNK, 1)], [mask.reshape(-1, CHUNK, 1)]
        return VertexValues(values, masks, packed.graph_of_chunk, packed.n_rows)

    at_ends = v_within(ends[:, 0] & packed.real)
    phi = jax.lax.switch(split.aggregate, [partial(agg.apply, at_ends) for agg in aggregates])
    # A graph's subset is cut at θ or, under a sum, at θ / |S|.
    adds_up = jnp.array([agg.adds_up for agg in aggregates])[split.aggregate]
    subset_sizes = jnp.maximum(v_within(subset).size.ravel(), 1)
    thresholds = split.threshold / jnp.where(adds_up, subset_sizes, 1)  # [graphs]
    is_above = v.reshape(-1, CHUNK) > thresholds[packed.graph_of_chunk, None]
    return phi.ravel(), _partition(subset, is_above.ravel())


@partial(jax.jit, static_argnums=0)
def apply_split(
    aggregates: tuple[Aggregate, ...],
    packed: Packed,
    split: Split,
    number: jax.Array,
    node_of_row: jax.Array,
    subsets: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Moves the rows of split `number` to its children, and adds its two subsets to `subsets`."""
    phi, new_subsets = split_values(aggregates, packed, split, subsets[split.subset])
    child = 2 * number + 1 + (phi > split.threshold)
    node_of_row = jnp.where(node_of_row == split.node, child, node_of_row)
    return node_of_row, jax.lax.dynamic_update_slice_in_dim(subsets, new_subsets, 2 * number + 1, 0)


@partial(jax.jit, static_argnums=1)
def initial_subsets(real: jax.Array, n_splits: int) -> jax.Array:
    """Returns a tree's subsets before any split, bool [nodes, vertices]: only subset 0 is set."""
    return jnp.zeros((2 * n_splits + 1, len(real)), bool).at[0].set(real)


@partial(jax.jit, static_argnums=0)
def route(
    aggregates: tuple[Aggregate, ...], packed: Packed, splits: Split
) -> tuple[jax.Array, jax.Array]:
    """Returns each row's leaf in one tree, and the tree's subsets: bool [nodes, vertices]."""

    def apply_next(number: jax.Array, state: tuple) -> tuple[jax.Array, jax.Array]:
        return apply_split(aggregates, packed, splits.at(number), number, *state)

    start = jnp.zeros(packed.n_rows, jnp.int32), initial_subsets(packed.real, len(splits.node))
    return jax.lax.fori_loop(0, (splits.node >= 0).sum(), apply_next, start)


def _partition(subset: jax.Array, is_above: jax.Array) -> jax.Array:
    """Returns the subset's vertices that are not above, and those that are: bool [2, vertices]."""
    return subset & (is_above == jnp.array([[False], [True]]))


def _traced_walk_type(index: jax.Array) -> WalkType:
    """Returns the row of `WALK_TYPES` at an index that is not known while compiling."""
    starts, ends, closed, _ = zip(*WALK_TYPES.values(), strict=True)

    def select(options: Sequence[Endpoints]) -> Endpoints:
        return lambda subset: jax.lax.select_n(index, *(option(subset) for option in options))

    return WalkType(select(starts), select(ends), jnp.array(closed)[index], "")
