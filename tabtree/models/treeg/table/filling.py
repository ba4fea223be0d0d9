"""Computing the candidates on the subsets that a split made, and writing them into the table."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple, Self, cast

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


class Parent(NamedTuple):
    """Describes the subset S that a split has cut in two, in a graph task.

    In most molecules one side gets all of S. It then has the values of S, and the other has zeros.
    """

    slot: jax.Array  # which holds the values of S
    has_vertices: jax.Array  # whether each side has any in each graph: bool [2, rows]


class Request(NamedTuple):
    """Says what `fill_table` is to write."""

    sides: jax.Array  # a split's two subsets: bool [2, vertices]
    n_sides: jax.Array | int  # how many of them to write. With 0, nothing is computed.
    slot: jax.Array | int  # for the first subset. The second goes into the next.
    is_chosen: jax.Array  # the rows to write: bool [rows]
    min_rows: float  # a block that fewer of them need can give no split, and is left alone
    parent: Parent | None = None  # with it, the graphs that the split did not cut are copied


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
    vertex_of_row = jnp.asarray(packed.vertex_of_row)
    batches = _Batches.of(request.is_chosen, 256)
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

        def copy_batch(rows: jax.Array, table: jax.Array) -> jax.Array:
            phi = [v[vertex_of_row[rows], None] for v, _ in walked]
            return _write(table, request, block, rows, _by_side(phi))

        return batches.fold(copy_batch, table)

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
        return _write(table, request, block, tile.graphs, _by_side(phi))

    def copy_from(parent: Parent, block: jax.Array, rows: jax.Array, table: jax.Array) -> jax.Array:
        by_side = jnp.where(parent.has_vertices[:, rows, None], table[parent.slot, block, rows], 0)
        return _write(table, request, block, rows, list(by_side))

    def fill_block(block: jax.Array, table: jax.Array) -> jax.Array:
        is_chosen = request.is_chosen
        if features.is_present is not None:
            is_chosen &= features.is_present[block]
            is_chosen &= is_chosen.sum() >= request.min_rows
        if request.parent is not None:
            is_cut = request.parent.has_vertices.all(axis=0)
            copy_batch = partial(copy_from, request.parent, block)
            table = _Batches.of(is_chosen & ~is_cut, 64).fold(copy_batch, table)
            is_chosen &= is_cut
        return for_each_tile(packed, is_chosen, capacity, partial(fill_tile, block), table)

    return fill_block


def _side_by_side(sides: jax.Array, block_size: int) -> jax.Array:
    """Returns one subset for a block's first copy, and the other for its second."""
    is_first = jnp.arange(2 * block_size) < block_size
    return jnp.where(is_first, sides[0][..., None], sides[1][..., None])


def _by_side(phi: list[jax.Array]) -> list[jax.Array]:
    """Turns some kinds after others, each [rows, kinds, 2 × block], into two [rows, columns]."""
    halves = jnp.split(jnp.concatenate(phi, axis=1), 2, axis=-1)
    return [half.reshape(len(half), -1) for half in halves]


def _write(
    table: jax.Array, request: Request, block: jax.Array, rows: jax.Array, by_side: list[jax.Array]
) -> jax.Array:
    """Writes both subsets' values, each [rows, columns]. Rows beyond the table are padding."""
    for side, values in enumerate(by_side):
        slot = jnp.where(side < request.n_sides, request.slot + side, len(table))
        table = table.at[slot, block, rows].set(values, mode="drop")
    return table


class _Batches(NamedTuple):
    """Some of the table's rows, in batches of one size."""

    rows: jax.Array  # int [batches, batch], padded with a row beyond the table
    n_used: jax.Array  # of the batches

    @classmethod
    def of(cls, is_chosen: jax.Array, size_on_cpu: int) -> Self:
        n_rows = len(is_chosen)
        size = min(n_rows, size_on_cpu if jax.default_backend() == "cpu" else 2**15)
        rows = true_places(is_chosen, n_rows + -n_rows % size, n_rows)
        return cls(rows.reshape(-1, size), -(-is_chosen.sum() // size))

    def fold(
        self, visit: Callable[[jax.Array, jax.Array], jax.Array], table: jax.Array
    ) -> jax.Array:
        """Runs `table = visit(rows, table)` over the batches."""
        return jax.lax.fori_loop(0, self.n_used, lambda i, table: visit(self.rows[i], table), table)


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
