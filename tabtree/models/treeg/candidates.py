"""φ for every candidate split of a pair of subsets, a block of features at a time.

The table is [slots, feature blocks, rows, kinds × block], where a kind is a choice of walk and
aggregate. Slot 0 is the whole vertex set. A row lies in one leaf, so the other slots can hold
the two subsets of each of that row's nearest ancestors, reused in turn as the tree deepens.
"""

import itertools
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.errors import InputError
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.layout.tiles import Capacity, Tile, for_each_tile
from tabtree.models.treeg.split_function import AGGREGATES, CYCLE, SOURCE, TARGET, WALK_TYPES
from tabtree.models.treeg.walks import Matrices, step


class Walk(NamedTuple):
    walk_type: int
    walk_length: int
    reverse: int
    edge_label: int


class Plan(NamedTuple):
    """What the table holds. It is static, so it decides what is compiled."""

    walks: tuple[Walk, ...]
    capacity: Capacity | None  # None for a vertex task

    @classmethod
    def of(cls, config: Config, packed: Packed) -> Self:
        per_vertex = packed.rows is not None
        types = [place for place, name in enumerate(WALK_TYPES) if name in config.walk_types]
        if per_vertex:  # one entry of v is read, so masking its rows adds nothing
            types = [walk_type for walk_type in types if walk_type in (SOURCE, CYCLE)]
        if not types:
            raise InputError("A vertex task needs the walk type 'source' or 'cycle'.")
        has_cycles = np.asarray(packed.cycles).max(axis=2) > 0
        # At length 0 the walk types coincide, but for the source's wider aggregate.
        stays = [t for t in types if t == SOURCE] + [t for t in types if t != SOURCE][:1]
        n_stays = 0 if config.min_walk_length else 1 if per_vertex else 2
        walks = [Walk(walk_type, 0, 0, 0) for walk_type in stays[:n_stays]]
        lengths = range(max(config.min_walk_length, 1), config.max_walk_length + 1)
        for label, ways in enumerate(packed.matrices):
            for length, walk_type in itertools.product(lengths, types):
                n_ways = int(has_cycles[label, length]) if walk_type == CYCLE else len(ways)
                walks += [Walk(walk_type, length, reverse, label) for reverse in range(n_ways)]
        if not walks:
            raise InputError("The graphs have no cycles of these lengths. Add other 'walk_types'.")
        return cls(tuple(walks), None if per_vertex else Capacity.of(packed))

    @property
    def kinds(self) -> list[tuple[Walk, int]]:
        """In the table's order: each walk with each aggregate."""
        n_aggregates = 1 if self.capacity is None else len(AGGREGATES)
        return [(walk, aggregate) for aggregate in range(n_aggregates) for walk in self.walks]


@partial(jax.jit, static_argnums=0, donate_argnames="table")
def fill_table(
    plan: Plan,
    packed: Packed,
    blocks: jax.Array,
    subsets: jax.Array,
    number: jax.Array,
    nodes: jax.Array,
    slot: jax.Array,
    n_sides: jax.Array,
    table: jax.Array,
) -> jax.Array:
    """Writes the first `n_sides` subsets of split `number` from `slot` on, for that split's rows.

    `blocks` are the features, as [feature blocks, vertices, block].
    """
    pair = jax.lax.dynamic_slice_in_dim(subsets, 2 * number + 1, 2)
    chosen = (nodes - 1) // 2 == number

    if plan.capacity is None:

        def vertex_part(part: jax.Array, table: jax.Array) -> jax.Array:
            block, side = divmod(part, n_sides)
            values = _vertex_values(plan, packed, blocks[block], pair[side])
            merged = jnp.where(chosen[:, None], values, table[slot + side, block])
            return jax.lax.dynamic_update_slice(
                table, merged[None, None], (slot + side, block, 0, 0)
            )

        return jax.lax.fori_loop(0, n_sides * len(blocks), vertex_part, table)

    def visit(tile: Tile, table: jax.Array) -> jax.Array:
        def in_tile(values: jax.Array) -> jax.Array:
            return values.reshape(*values.shape[:-1], -1, CHUNK)[..., tile.chunks, :]

        masks, real, cycles = map(in_tile, (pair, packed.real, packed.cycles))
        chunked = blocks.reshape(len(blocks), -1, CHUNK, blocks.shape[-1])

        def one_block(block: jax.Array, table: jax.Array) -> jax.Array:
            features = chunked[block, tile.chunks]
            from_anywhere = _walked(plan, tile.matrices, features)

            def one_side(side: jax.Array, table: jax.Array) -> jax.Array:
                values = _graph_values(plan, tile, from_anywhere, masks[side], real, cycles)
                return table.at[slot + side, block, tile.graphs].set(values, mode="drop")

            return jax.lax.fori_loop(0, n_sides, one_side, table)

        return jax.lax.fori_loop(0, len(blocks), one_block, table)

    return for_each_tile(packed, chosen, plan.capacity, visit, table)


def _walked(plan: Plan, matrices: Matrices, values: jax.Array) -> dict[tuple, jax.Array]:
    """A^d·values by (length, reverse, edge label), for every walk of the plan that steps."""
    found = {(0, 0, 0): values}
    for length, reverse, label in sorted({w[1:] for w in plan.walks if w.walk_type != CYCLE}):
        walked = values
        for taken in range(1, length + 1):
            if (taken, reverse, label) not in found:
                stepped = step(matrices[label][reverse], walked.reshape(-1, values.shape[-1]))
                found[taken, reverse, label] = stepped.reshape(values.shape)
            walked = found[taken, reverse, label]
    return found


def _vertex_values(plan: Plan, packed: Packed, features: jax.Array, subset: jax.Array) -> jax.Array:
    """[rows, kinds × block]."""
    walked = _walked(plan, packed.matrices, jnp.where(subset[:, None], features, 0))
    columns = [
        walked[0, 0, 0][packed.rows] * packed.cycles[label, length, packed.rows, None]
        if walk_type == CYCLE
        else walked[length, reverse, label][packed.rows]
        for walk_type, length, reverse, label in plan.walks
    ]
    return jnp.concatenate(columns, axis=1)


def _graph_values(
    plan: Plan,
    tile: Tile,
    from_anywhere: dict[tuple, jax.Array],
    subset: jax.Array,
    real: jax.Array,
    cycles: jax.Array,
) -> jax.Array:
    """[graphs, kinds × block]. Values are [chunks, 8, block], and masks are [chunks, 8]."""
    features, n_graphs = from_anywhere[0, 0, 0], len(tile.graphs)
    from_subset = _walked(plan, tile.matrices, jnp.where(subset[..., None], features, 0))
    values = [
        features * cycles[label, length, ..., None]
        if walk_type == CYCLE
        else (from_anywhere if walk_type == TARGET else from_subset)[length, reverse, label]
        for walk_type, length, reverse, label in plan.walks
    ]
    counted = [real if walk.walk_type == SOURCE else subset for walk in plan.walks]

    def over_graphs(combine: Any, segment: Any, neutral: float) -> jax.Array:
        """[graphs, walks, block]: within chunks, unrolled so that it fuses; then across them."""
        by_chunk = [
            reduce(combine, [jnp.where(mask[:, i, None], v[:, i], neutral) for i in range(CHUNK)])
            for v, mask in zip(values, counted, strict=True)
        ]
        joined = segment(jnp.concatenate(by_chunk, axis=1), tile.owners, n_graphs)
        return joined.reshape(n_graphs, len(values), -1)

    sizes = jnp.stack(counted, axis=1).sum(axis=2, dtype=jnp.float32)
    sizes = jax.ops.segment_sum(sizes, tile.owners, n_graphs)[..., None]  # [graphs, walks, 1]
    total = over_graphs(jnp.add, jax.ops.segment_sum, 0)
    lowest = over_graphs(jnp.minimum, jax.ops.segment_min, jnp.inf)
    highest = over_graphs(jnp.maximum, jax.ops.segment_max, -jnp.inf)
    results = [jnp.where(sizes > 0, r, 0) for r in (total, total / sizes, lowest, highest)]
    return jnp.stack(results, axis=1).reshape(n_graphs, -1)
