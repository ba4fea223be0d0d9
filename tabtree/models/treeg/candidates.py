"""φ for every candidate split of a pair of subsets, a block of features at a time.

The table is [slots, feature blocks, rows, kinds × block], where a kind is a choice of walk and
aggregate. Slot 0 is the whole vertex set. A row lies in one leaf, so the other slots can hold
the two subsets of each of that row's nearest ancestors, reused in turn as the tree deepens.
"""

import itertools
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.errors import InputError
from tabtree.models.treeg.aggregates import Aggregate, VertexValues, find_aggregates
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.layout.tiles import Capacity, Tile, for_each_tile
from tabtree.models.treeg.split_function import walk_values
from tabtree.models.treeg.walks import (
    WALK_TYPES,
    Ends,
    Matrices,
    WalkType,
    anywhere,
    step,
    walk_type_at,
)

_LARGE_BLOCK = 2**21  # values


class Walk(NamedTuple):
    walk_type: int
    walk_length: int
    reverse: int
    edge_label: int

    @property
    def kind(self) -> WalkType:
        return walk_type_at(self.walk_type)


class Plan(NamedTuple):
    """What the table holds. It is static, so it decides what is compiled."""

    walks: tuple[Walk, ...]
    aggregates: tuple[Aggregate, ...]
    capacity: Capacity | None  # None for a vertex task

    @classmethod
    def of(cls, config: Config, packed: Packed) -> Self:
        per_vertex = packed.rows is not None
        types = [place for place, name in enumerate(WALK_TYPES) if name in config.walk_types]
        wide = [place for place in types if walk_type_at(place).ends is anywhere]
        if per_vertex:  # one entry of v is read, so masking its rows adds nothing
            types = [place for place in types if place in wide or walk_type_at(place).closed]
        if not types:
            raise InputError("A vertex task needs the walk type 'source' or 'cycle'.")
        has_cycles = np.asarray(packed.cycles).max(axis=2) > 0
        # At length 0 the walk types coincide, but for the vertices that they aggregate.
        stays = wide[:1] + [place for place in types if place not in wide][:1]
        n_stays = 0 if config.min_walk_length else 1 if per_vertex else 2
        walks = [Walk(walk_type, 0, 0, 0) for walk_type in stays[:n_stays]]
        lengths = range(max(config.min_walk_length, 1), config.max_walk_length + 1)
        for label, ways in enumerate(packed.matrices):
            for length, walk_type in itertools.product(lengths, types):
                is_closed = walk_type_at(walk_type).closed
                n_ways = int(has_cycles[label, length]) if is_closed else len(ways)
                walks += [Walk(walk_type, length, reverse, label) for reverse in range(n_ways)]
        if not walks:
            raise InputError("The graphs have no cycles of these lengths. Add other 'walk_types'.")
        aggregates = find_aggregates(config.aggregates, may_import=True)
        return cls(tuple(walks), aggregates, None if per_vertex else Capacity.of(packed))

    @property
    def kinds(self) -> list[tuple[Walk, int]]:
        """In the table's order: each walk with each aggregate."""
        n_aggregates = 1 if self.capacity is None else len(self.aggregates)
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

    `blocks` are the features, as [feature blocks, vertices, block]. Split −1 made the root.
    """
    pair = jax.lax.dynamic_slice_in_dim(subsets, jnp.maximum(2 * number + 1, 0), 2)
    chosen = ((nodes - 1) // 2 == number) & (n_sides > 0)

    if plan.capacity is None:
        vertices: Any = packed.rows
        (members,) = jnp.nonzero(chosen, size=len(chosen), fill_value=len(chosen))
        read = None  # worth knowing only where the values outgrow the cache
        if blocks[0].size >= _LARGE_BLOCK:
            read = jnp.zeros_like(packed.real).at[vertices].max(chosen)
        size = min(len(chosen), 256 if jax.default_backend() == "cpu" else 2**15)

        def vertex_part(part: jax.Array, table: jax.Array) -> jax.Array:
            block, side = divmod(part, n_sides)
            features, subset = blocks[block], pair[side]
            found = _walks(plan, packed.matrices, packed.cycles, features, subset, {}, read)

            def one_tile(index: jax.Array, table: jax.Array) -> jax.Array:
                rows = jax.lax.dynamic_slice_in_dim(members, index * size, size)
                own = vertices[rows]
                pairs = zip(*found, strict=True)
                values = jnp.hstack([jnp.where(ends[own, None], v[own], 0) for v, ends in pairs])
                return table.at[slot + side, block, rows].set(values, mode="drop")

            return jax.lax.fori_loop(0, -(-chosen.sum() // size), one_tile, table)

        return jax.lax.fori_loop(0, n_sides * len(blocks), vertex_part, table)

    def visit(tile: Tile, table: jax.Array) -> jax.Array:
        def in_tile(values: jax.Array) -> jax.Array:
            return values.reshape(*values.shape[:-1], -1, CHUNK)[..., tile.chunks, :]

        masks, real, cycles = map(in_tile, (pair, packed.real, packed.cycles))
        chunked = blocks.reshape(len(blocks), -1, CHUNK, blocks.shape[-1])

        def one_block(block: jax.Array, table: jax.Array) -> jax.Array:
            features = chunked[block, tile.chunks]
            # These do not depend on the subset, so both sides share them.
            known: dict[Ends, Walked] = {anywhere: _walked(plan, anywhere, tile.matrices, features)}

            def one_side(side: jax.Array, table: jax.Array) -> jax.Array:
                values, ends = _walks(plan, tile.matrices, cycles, features, masks[side], known)
                own = VertexValues(values, [e & real for e in ends], tile.owners, len(tile.graphs))
                found = jnp.stack([aggregate.apply(own) for aggregate in plan.aggregates], axis=1)
                return table.at[slot + side, block, tile.graphs].set(
                    found.reshape(len(found), -1), mode="drop"
                )

            return jax.lax.fori_loop(0, n_sides, one_side, table)

        return jax.lax.fori_loop(0, len(blocks), one_block, table)

    return for_each_tile(packed, chosen, plan.capacity, visit, table)


Walked = dict[tuple[int, ...], jax.Array]  # A^d·values, by (length, reverse, edge label)


def _walks(
    plan: Plan,
    matrices: Matrices,
    cycles: jax.Array,
    features: jax.Array,
    subset: jax.Array,
    known: dict[Ends, Walked],
    read: jax.Array | None = None,
) -> tuple[list[jax.Array], list[jax.Array]]:
    """`walk_values` for each walk of the plan. Those that start alike share their steps.

    Given `read`, the values are right only at those vertices.
    """
    walked = dict(known)

    def of(walk: Walk) -> tuple[jax.Array, jax.Array]:
        def product(starts: Ends) -> jax.Array:
            if starts not in walked:
                start = jnp.where(starts(subset)[..., None], features, 0)
                ends = None if read is None else (starts(subset), read)
                walked[starts] = _walked(plan, starts, matrices, start, ends)
            return walked[starts][(0, 0, 0) if walk.kind.closed else walk[1:]]

        returns = cycles[walk.edge_label, walk.walk_length]
        return walk_values(walk.kind, product, returns, features, subset)

    values, ends = zip(*map(of, plan.walks), strict=True)
    return list(values), list(ends)


def _walked(
    plan: Plan, starts: Ends, matrices: Matrices, values: jax.Array, ends: tuple | None = None
) -> Walked:
    """`ends` are the vertices whose values are not zero, and those whose results are read."""
    found: Walked = {(0, 0, 0): values}
    stepping = {w[1:] for w in plan.walks if w.kind.starts is starts and not w.kind.closed}
    for length, reverse, label in sorted(stepping):
        walked = values
        for taken in range(1, length + 1):
            if (taken, reverse, label) not in found:
                matrix = matrices[label][reverse]
                if ends is not None and taken == 1:
                    matrix = matrix.keeping(ends[0][matrix.columns])
                if ends is not None and taken == max(stepping)[0]:
                    matrix = matrix.keeping(ends[1][matrix.rows])
                stepped = step(matrix, walked.reshape(-1, values.shape[-1]))
                found[taken, reverse, label] = stepped.reshape(values.shape)
            walked = found[taken, reverse, label]
    return found
