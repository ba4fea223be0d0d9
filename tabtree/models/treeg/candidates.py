"""The table of φ for every candidate split, which the search then reads.

The table is [slots, feature blocks, rows, kinds × block]:

- A kind is a choice of walk and aggregate.
- Features are handled a block at a time, which bounds the memory.
- A slot holds the values for one subset. Slot 0 is for the set of all vertices. A row lies in one
  leaf, so the other slots can hold the two subsets of each of that row's nearest ancestors, reused
  in turn as the tree deepens.
"""

import itertools
from functools import partial
from typing import NamedTuple, Self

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
    Endpoints,
    Matrices,
    WalkType,
    anywhere,
    walk_type_at,
)

_MIN_LARGE_BLOCK = 2**21  # values: from here on, a block of features outgrows the cache

Powers = dict[tuple[int, ...], jax.Array]  # A^d·values, by (d, reverse, edge label)
_NO_STEP = (0, 0, 0)


class Walk(NamedTuple):
    """Holds the fields of a `Split` that say which walks it counts."""

    walk_type: int
    walk_length: int
    reverse: int
    edge_label: int

    @property
    def mask(self) -> WalkType:
        """Returns the row of `WALK_TYPES` that `walk_type` stands for."""
        return walk_type_at(self.walk_type)

    @property
    def power(self) -> tuple[int, ...]:
        """Returns the key in `Powers` of the product that it needs. Cycles need none."""
        return _NO_STEP if self.mask.closed else (self.walk_length, self.reverse, self.edge_label)


class Plan(NamedTuple):
    """Lists what the table holds. It is a static argument, so it decides what is compiled."""

    walks: tuple[Walk, ...]
    aggregates: tuple[Aggregate, ...]
    capacity: Capacity | None  # of a tile; None in a vertex task

    @classmethod
    def of(cls, config: Config, packed: Packed) -> Self:
        """Returns the walks that the settings allow, less those that could add nothing here."""
        is_vertex_task = packed.vertex_of_row is not None
        types = [index for index, name in enumerate(WALK_TYPES) if name in config.walk_types]
        ending_anywhere = [index for index in types if walk_type_at(index).ends is anywhere]
        ending_inside = [index for index in types if index not in ending_anywhere]
        if is_vertex_task:  # one entry of v is read, so masking v's entries adds nothing
            ending_inside = [index for index in ending_inside if walk_type_at(index).closed]
        types = sorted(ending_anywhere + ending_inside)
        if not types:
            raise InputError("A vertex task needs the walk type 'source' or 'cycle'.")

        walks = []
        if config.min_walk_length == 0:
            # At length 0 the walk types coincide, but for the vertices that they aggregate.
            distinct = ending_anywhere[:1] + ending_inside[:1]
            walks = [Walk(index, 0, 0, 0) for index in distinct[: 1 if is_vertex_task else 2]]
        has_cycles = np.asarray(packed.cycles).max(axis=2) > 0  # [1 + edge labels, lengths]
        lengths = range(max(config.min_walk_length, 1), config.max_walk_length + 1)
        for label, directions in enumerate(packed.matrices):
            for length, index in itertools.product(lengths, types):
                if not walk_type_at(index).closed:
                    walks += [Walk(index, length, way, label) for way in range(len(directions))]
                elif has_cycles[label, length]:  # they are the same in both directions
                    walks.append(Walk(index, length, 0, label))
        if not walks:
            raise InputError("The graphs have no cycles of these lengths. Add other 'walk_types'.")
        aggregates = find_aggregates(config.aggregates, may_import=True)
        return cls(tuple(walks), aggregates, None if is_vertex_task else Capacity.of(packed))

    @property
    def kinds(self) -> list[tuple[Walk, int]]:
        """Returns each walk with each aggregate's index, in the table's order."""
        n_aggregates = 1 if self.capacity is None else len(self.aggregates)
        return [(walk, aggregate) for aggregate in range(n_aggregates) for walk in self.walks]


@partial(jax.jit, static_argnums=0, donate_argnames="table")
def fill_table(
    plan: Plan,
    packed: Packed,
    blocks: jax.Array,
    subsets: jax.Array,
    number: jax.Array,
    node_of_row: jax.Array,
    slot: jax.Array,
    n_sides: jax.Array,
    table: jax.Array,
) -> jax.Array:
    """Writes the candidates on the subsets that one split made, for the rows of that split.

    Args:
        plan: The kinds of candidate.
        packed: The graphs.
        blocks: The features, [feature blocks, vertices, block].
        subsets: The tree's subsets, bool [nodes, vertices].
        number: The split's number. Split −1 made the root, and its first subset is all vertices.
        node_of_row: The leaf that each row is in, int [rows].
        slot: The slot for the split's first subset. The second goes into the next.
        n_sides: How many of its two subsets to write. With 0, nothing is computed.
        table: The table, which is overwritten.

    Returns:
        The table.
    """
    sides = jax.lax.dynamic_slice_in_dim(subsets, jnp.maximum(2 * number + 1, 0), 2)
    is_chosen = ((node_of_row - 1) // 2 == number) & (n_sides > 0)
    request = _Request(blocks, sides, n_sides, slot, is_chosen)
    if plan.capacity is None:
        return _fill_for_vertices(plan, packed, request, table)
    fill_tile = partial(_fill_for_graphs, plan, packed, request)
    return for_each_tile(packed, is_chosen, plan.capacity, fill_tile, table)


class _Request(NamedTuple):
    """What `fill_table` is to write."""

    blocks: jax.Array  # [feature blocks, vertices, block]
    sides: jax.Array  # the split's subsets: bool [2, vertices]
    n_sides: jax.Array
    slot: jax.Array
    is_chosen: jax.Array  # bool [rows]


def _fill_for_vertices(
    plan: Plan, packed: Packed, request: _Request, table: jax.Array
) -> jax.Array:
    """Walks over the one graph, and copies the chosen rows' values into the table."""
    blocks, sides, n_sides, slot, is_chosen = request
    vertex_of_row, n_rows = jnp.asarray(packed.vertex_of_row), len(is_chosen)
    (chosen,) = jnp.nonzero(is_chosen, size=n_rows, fill_value=n_rows)
    is_read = None
    if blocks[0].size >= _MIN_LARGE_BLOCK:
        is_read = jnp.zeros_like(packed.real).at[vertex_of_row].max(is_chosen)
    batch_size = min(n_rows, 256 if jax.default_backend() == "cpu" else 2**15)

    def fill_part(part: jax.Array, table: jax.Array) -> jax.Array:
        block, side = divmod(part, n_sides)
        walked = _walk_all(
            plan, packed.matrices, packed.cycles, blocks[block], sides[side], {}, is_read
        )

        def copy_batch(index: jax.Array, table: jax.Array) -> jax.Array:
            rows = jax.lax.dynamic_slice_in_dim(chosen, index * batch_size, batch_size)
            vertices = vertex_of_row[rows]
            phi = jnp.hstack(
                [jnp.where(ends[vertices, None], v[vertices], 0) for v, ends in walked]
            )
            return table.at[slot + side, block, rows].set(phi, mode="drop")

        return jax.lax.fori_loop(0, -(-is_chosen.sum() // batch_size), copy_batch, table)

    return jax.lax.fori_loop(0, n_sides * len(blocks), fill_part, table)


def _fill_for_graphs(
    plan: Plan, packed: Packed, request: _Request, tile: Tile, table: jax.Array
) -> jax.Array:
    """Walks over one tile's graphs, and writes their aggregates into the table."""

    def in_tile(values: jax.Array) -> jax.Array:  # [..., vertices] → [..., chunks, chunk]
        return values.reshape(*values.shape[:-1], -1, CHUNK)[..., tile.chunks, :]

    sides, real, cycles = map(in_tile, (request.sides, packed.real, packed.cycles))
    n_blocks, _, block_size = request.blocks.shape
    blocks = request.blocks.reshape(n_blocks, -1, CHUNK, block_size)

    def fill_block(block: jax.Array, table: jax.Array) -> jax.Array:
        features = blocks[block, tile.chunks]
        # Walks that start anywhere do not depend on the subset, so both sides share them.
        shared: dict[Endpoints, Powers] = {
            anywhere: _powers(plan, anywhere, tile.matrices, features)
        }

        def fill_side(side: jax.Array, table: jax.Array) -> jax.Array:
            walked = _walk_all(plan, tile.matrices, cycles, features, sides[side], shared)
            values, masks = [v for v, _ in walked], [ends & real for _, ends in walked]
            at_ends = VertexValues(values, masks, tile.graph_of_chunk, len(tile.graphs))
            phi = jnp.stack([aggregate.apply(at_ends) for aggregate in plan.aggregates], axis=1)
            phi = phi.reshape(len(tile.graphs), -1)
            return table.at[request.slot + side, block, tile.graphs].set(phi, mode="drop")

        return jax.lax.fori_loop(0, request.n_sides, fill_side, table)

    return jax.lax.fori_loop(0, n_blocks, fill_block, table)


def _walk_all(
    plan: Plan,
    matrices: Matrices,
    cycles: jax.Array,
    features: jax.Array,
    subset: jax.Array,
    shared: dict[Endpoints, Powers],
    is_read: jax.Array | None = None,
) -> list[tuple[jax.Array, jax.Array]]:
    """Returns `walk_values` for each walk of the plan. Walks that start alike share their steps.

    `shared` has products that are computed already. With `is_read`, the values are right only at
    those vertices.
    """
    powers = dict(shared)

    def product(walk: Walk, starts: Endpoints) -> jax.Array:
        if starts not in powers:
            start = jnp.where(starts(subset)[..., None], features, 0)
            needed = None if is_read is None else (starts(subset), is_read)
            powers[starts] = _powers(plan, starts, matrices, start, needed)
        return powers[starts][walk.power]

    return [
        walk_values(
            walk.mask,
            partial(product, walk),
            cycles[walk.edge_label, walk.walk_length],
            features,
            subset,
        )
        for walk in plan.walks
    ]


def _powers(
    plan: Plan,
    starts: Endpoints,
    matrices: Matrices,
    values: jax.Array,
    needed: tuple[jax.Array, jax.Array] | None = None,
) -> Powers:
    """Returns A^d·values for the plan's walks with these starts, and for the lengths below theirs.

    `needed` holds the vertices whose values are not zero, and those whose results are read. The
    first and the last step then skip the other vertices' edges.
    """
    powers: Powers = {_NO_STEP: values}
    wanted = sorted({walk.power for walk in plan.walks if walk.mask.starts is starts})
    for length, reverse, label in wanted:
        walked = values
        for d in range(1, length + 1):
            if (d, reverse, label) not in powers:
                matrix = matrices[label][reverse]
                if needed is not None and d == 1:
                    matrix = matrix.only_from(needed[0])
                if needed is not None and d == wanted[-1][0]:
                    matrix = matrix.only_into(needed[1])
                stepped = matrix.step(walked.reshape(-1, values.shape[-1]))
                powers[d, reverse, label] = stepped.reshape(values.shape)
            walked = powers[d, reverse, label]
    return powers
