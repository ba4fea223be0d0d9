"""Computing the candidates on the subsets that a split made, and writing them into the table."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp

from tabtree.models.treeg.aggregates import VertexValues
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.layout.places import true_places
from tabtree.models.treeg.layout.tiles import Capacity, Tile, for_each_tile
from tabtree.models.treeg.split_function import walk_values
from tabtree.models.treeg.table.features import FeatureBlocks
from tabtree.models.treeg.table.plan import Kind, Plan
from tabtree.models.treeg.walks import CARRIERS, Carrier, Endpoints, Matrices, VertexMatrix


class Request(NamedTuple):
    """Says what `fill_table` is to write."""

    sides: jax.Array  # a split's two subsets: bool [2, vertices]
    n_sides: jax.Array | int  # how many of them to write. With 0, nothing is computed.
    slot: jax.Array | int  # for the first subset. The second goes into the next.
    is_chosen: jax.Array  # the rows to write: bool [rows]
    min_rows: float  # a block that fewer of them need can give no split, and is left alone


@partial(jax.jit, static_argnums=(0, 1))
def blank_table(plan: Plan, n_slots: int, packed: Packed, features: FeatureBlocks) -> jax.Array:
    """Returns a table in which only the slots before the root's are filled."""
    n_blocks, block_size = features.numbers.shape
    n_columns = len(plan.slot_kinds[0]) * block_size
    table = jnp.zeros((n_slots, n_blocks, packed.n_rows, n_columns), jnp.float32)
    for slot, kinds in enumerate(plan.slot_kinds[:-1]):
        rows = packed.vertex_of_row
        values, cycles = features.values[:, rows, :block_size], packed.cycles[..., rows]
        walked = _walk_all(kinds, packed.matrices, cycles, values, packed.real[rows, None])
        table = table.at[slot].set(jnp.concatenate([v for v, _ in walked], axis=-1))
    return table


@partial(jax.jit, static_argnums=0, donate_argnames="table")
def fill_table(
    plan: Plan, packed: Packed, features: FeatureBlocks, request: Request, table: jax.Array
) -> jax.Array:
    """Returns the table with the request's candidates. The one passed in is overwritten."""
    n_blocks = len(features.values)
    if plan.capacity is None:
        fill_block = _vertex_filler(plan, packed, features, request)
    else:
        fill_block = _graph_filler(plan, plan.capacity, packed, features, request)
    return jax.lax.fori_loop(0, n_blocks * (request.n_sides > 0), fill_block, table)


_BlockFiller = Callable[
    [jax.Array, jax.Array], jax.Array
]  # from a block and the table to the table


def _vertex_filler(
    plan: Plan, packed: Packed, features: FeatureBlocks, request: Request
) -> _BlockFiller:
    """Walks over the one graph, and copies the chosen rows' values into the table."""
    vertex_of_row, n_rows = jnp.asarray(packed.vertex_of_row), packed.n_rows
    batch_size = min(n_rows, 256 if jax.default_backend() == "cpu" else 2**15)
    chosen, n_chosen = true_places(request.is_chosen, n_rows, n_rows), request.is_chosen.sum()
    is_read = jnp.zeros_like(packed.real).at[vertex_of_row].max(request.is_chosen)
    _, n_vertices, width = features.values.shape
    all_values, subsets = (
        features.values.reshape(-1, width),
        _side_by_side(request.sides, width // 2),
    )
    last_matrices = tuple(
        tuple(cast(VertexMatrix, matrix).only_into(is_read) for matrix in directions)
        for directions in packed.matrices
    )

    def fill_block(block: jax.Array, table: jax.Array) -> jax.Array:
        values = jax.lax.dynamic_slice_in_dim(all_values, block * n_vertices, n_vertices)
        kinds = plan.slot_kinds[-1]
        walked = _walk_all(kinds, packed.matrices, packed.cycles, values, subsets, last_matrices)

        def copy_batch(index: jax.Array, table: jax.Array) -> jax.Array:
            rows = jax.lax.dynamic_slice_in_dim(chosen, index * batch_size, batch_size)
            phi = [v[vertex_of_row[rows], None] for v, _ in walked]
            return _write(table, request, block, rows, phi)

        return jax.lax.fori_loop(0, -(-n_chosen // batch_size), copy_batch, table)

    return fill_block


def _graph_filler(
    plan: Plan, capacity: Capacity, packed: Packed, features: FeatureBlocks, request: Request
) -> _BlockFiller:
    """Walks over the chosen graphs, a tile at a time, and writes their aggregates."""
    n_blocks, block_size = features.numbers.shape
    values_by_chunk = features.values.reshape(n_blocks, -1, CHUNK, 2 * block_size)
    kinds = [Kind(walk, 0) for walk in plan.walks]

    def fill_tile(block: jax.Array, tile: Tile, table: jax.Array) -> jax.Array:
        def in_tile(values: jax.Array) -> jax.Array:  # [..., vertices] → [..., chunks, chunk]
            return values.reshape(*values.shape[:-1], -1, CHUNK)[..., tile.chunks, :]

        sides, real, cycles = map(in_tile, (request.sides, packed.real, packed.cycles))
        values, subsets = values_by_chunk[block, tile.chunks], _side_by_side(sides, block_size)
        walked = _walk_all(kinds, tile.matrices, cycles, values, subsets)
        masks = [ends & real[..., None] for _, ends in walked]
        at_ends = VertexValues([v for v, _ in walked], masks, tile.graph_of_chunk, len(tile.graphs))
        phi = [aggregate.apply(at_ends) for aggregate in plan.aggregates]
        return _write(table, request, block, tile.graphs, phi)

    def fill_block(block: jax.Array, table: jax.Array) -> jax.Array:
        is_chosen = request.is_chosen
        if features.is_present is not None:
            is_chosen &= features.is_present[block]
            is_chosen &= is_chosen.sum() >= request.min_rows
        return for_each_tile(packed, is_chosen, capacity, partial(fill_tile, block), table)

    return fill_block


def _side_by_side(sides: jax.Array, block_size: int) -> jax.Array:
    """Returns one subset for a block's first copy, and the other for its second."""
    is_first = jnp.arange(2 * block_size) < block_size
    return jnp.where(is_first, sides[0][..., None], sides[1][..., None])


def _write(
    table: jax.Array, request: Request, block: jax.Array, rows: jax.Array, phi: list[jax.Array]
) -> jax.Array:
    """Writes some rows. `phi` has their kinds in turn, in arrays of [rows, kinds, 2 × block]."""
    by_side = jnp.split(jnp.concatenate(phi, axis=1), 2, axis=-1)
    for side, values in enumerate(by_side):
        slot = jnp.where(side < request.n_sides, request.slot + side, len(table))
        table = table.at[slot, block, rows].set(values.reshape(len(rows), -1), mode="drop")
    return table


def _walk_all(
    kinds: Sequence[Kind],
    matrices: Matrices,
    cycles: jax.Array,
    features: jax.Array,
    subsets: jax.Array,
    last_matrices: Matrices | None = None,
) -> list[tuple[jax.Array, jax.Array]]:
    """Returns `walk_values` for each kind. Walks that start alike share their steps.

    The longest walks take their last step by `last_matrices`, which may leave out the vertices that
    nothing reads.
    """
    max_length = max(kind.walk.walk_length for kind in kinds)

    @cache
    def carried(
        starts: Endpoints, carrier: Carrier, label: int, way: int, length: int
    ) -> jax.Array:
        if length == 0:
            return carrier.start(starts(subsets), features)
        before = carried(starts, carrier, label, way, length - 1)
        by_label = last_matrices if last_matrices and length == max_length else matrices
        after = carrier.step(by_label[label][way], before.reshape(-1, before.shape[-1]))
        return after.reshape(before.shape)

    def product(kind: Kind, starts: Endpoints) -> jax.Array:
        walk, carrier = kind.walk, CARRIERS[kind.aggregate]
        length = 0 if walk.mask.closed else walk.walk_length
        return carrier.finish(carried(starts, carrier, walk.edge_label, walk.reverse, length))

    return [
        walk_values(
            kind.walk.mask,
            partial(product, kind),
            cycles[kind.walk.edge_label, kind.walk.walk_length, ..., None],
            features,
            subsets,
        )
        for kind in kinds
    ]
