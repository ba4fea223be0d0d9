"""The split function φ, for one split at a time. Both growing and predicting route through it.

    v = (A^d ∘ M_r(S)) · f_k        a vertex task tests v_i > θ, and a graph task AGG(v) > θ

| r             | v                    | AGG is over |
|---------------|----------------------|-------------|
| source        | A^d · (1_S ∘ f)      | all vertices |
| cycle         | 1_S ∘ diag(A^d) ∘ f  | S           |
| target        | 1_S ∘ (A^d · f)      | S           |
| target_source | 1_S ∘ A^d·(1_S ∘ f)  | S           |

An aggregate over no vertices is 0. A is one of the matrices of `steps.py`.
"""

from functools import partial
from typing import Any, NamedTuple, get_args

import jax
import jax.numpy as jnp

from tabtree.models.treeg.config import WalkType
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.walks import step

# Model files hold places in these two lists, so their order is fixed.
WALK_TYPES: tuple[str, ...] = get_args(WalkType)
AGGREGATES = ("sum", "mean", "min", "max")
SOURCE, CYCLE, TARGET, TARGET_SOURCE = range(4)
SUM = 0


class Split(NamedTuple):
    """Scalars for one split, or arrays over the splits of a tree, in the order they were made.

    Node 0 is the root. Split s makes the nodes 2s + 1 ("no") and 2s + 2 ("yes"), and the subsets
    with the same numbers: the paper's S₋ and S₊. Subset 0 is the whole vertex set.
    """

    node: Any  # the node that it splits; −1 marks an unused place in a tree's arrays
    subset: Any  # the paper's ancestor pointer and side, in one number
    feature: Any
    walk_type: Any
    walk_length: Any
    reverse: Any  # 1 to walk against the edges
    edge_label: Any  # 0 to walk on all edges, or from 1 on those of one label
    aggregate: Any
    threshold: Any
    gain: Any


def split_values(packed: Packed, split: Split, subset: jax.Array) -> tuple[jax.Array, jax.Array]:
    """φ for each row, and the two subsets that the split makes: bool [2, vertices]."""
    feature = packed.features[split.feature]
    starts_anywhere = split.walk_type == TARGET
    # Undirected graphs have one matrix for both ways.
    steps = [partial(step, matrix) for pair in packed.matrices for matrix in pair]
    n_ways = len(packed.matrices[0])
    which = split.edge_label * n_ways + jnp.minimum(split.reverse, n_ways - 1)
    walked = jax.lax.fori_loop(
        0,
        jnp.where(split.walk_type == CYCLE, 0, split.walk_length),
        lambda _, values: jax.lax.switch(which, steps, values),
        jnp.where(subset | starts_anywhere, feature, 0),
    )
    cycles = packed.cycles[split.edge_label, split.walk_length]
    walked *= jnp.where(split.walk_type == CYCLE, cycles, 1)

    if packed.rows is not None:
        values, above = walked[packed.rows], walked > split.threshold
    else:
        counted = jnp.where(split.walk_type == SOURCE, packed.real, subset)
        values = _aggregate(packed, walked, counted, split.aggregate)
        # A sum passes θ when its terms pass θ / |S| on average.
        sizes = _per_graph(packed, subset.astype(jnp.float32))
        limits = split.threshold / jnp.where(split.aggregate == SUM, jnp.maximum(sizes, 1), 1)
        above = (walked.reshape(-1, CHUNK) > limits[packed.owners, None]).ravel()
    return values, jnp.stack([subset & ~above, subset & above])


def _per_graph(packed: Packed, values: jax.Array) -> jax.Array:
    totals = sum(values.reshape(-1, CHUNK).T)
    return jax.ops.segment_sum(totals, packed.owners, packed.n_rows)


def _aggregate(
    packed: Packed, values: jax.Array, counted: jax.Array, aggregate: jax.Array
) -> jax.Array:
    sizes = _per_graph(packed, counted.astype(jnp.float32))

    def total() -> jax.Array:
        divisor = jnp.where(aggregate == SUM, 1, jnp.maximum(sizes, 1))
        return _per_graph(packed, jnp.where(counted, values, 0)) / divisor

    def extreme() -> jax.Array:
        sign = jnp.where(aggregate == AGGREGATES.index("max"), 1, -1)
        signed = jnp.where(counted, sign * values, -jnp.inf).reshape(-1, CHUNK).max(axis=1)
        return jnp.where(
            sizes > 0, sign * jax.ops.segment_max(signed, packed.owners, packed.n_rows), 0
        )

    return jax.lax.cond(aggregate < AGGREGATES.index("min"), total, extreme)


@jax.jit
def apply_split(
    packed: Packed, split: Split, number: jax.Array, nodes: jax.Array, subsets: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Moves the split's rows to its children, and adds its two subsets to `subsets`."""
    values, made = split_values(packed, split, subsets[split.subset])
    nodes = jnp.where(nodes == split.node, 2 * number + 1 + (values > split.threshold), nodes)
    return nodes, jax.lax.dynamic_update_slice_in_dim(subsets, made, 2 * number + 1, 0)


@partial(jax.jit, static_argnums=1)
def initial_subsets(real: jax.Array, n_splits: int) -> jax.Array:
    return jnp.zeros((2 * n_splits + 1, len(real)), bool).at[0].set(real)


@jax.jit
def route(packed: Packed, splits: Split) -> tuple[jax.Array, jax.Array]:
    """The leaf of each row under one tree, and the tree's subsets: bool [nodes, vertices]."""

    def one_split(number: jax.Array, state: tuple) -> tuple[jax.Array, jax.Array]:
        return apply_split(packed, Split(*(field[number] for field in splits)), number, *state)

    start = jnp.zeros(packed.n_rows, jnp.int32), initial_subsets(packed.real, len(splits.node))
    return jax.lax.fori_loop(0, (splits.node >= 0).sum(), one_split, start)
