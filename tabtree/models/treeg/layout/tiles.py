"""Visiting only the graphs of one tree node, a fixed-size tile at a time.

A loop over tiles has one compilation. On a CPU it does work in proportion to the node, and stays in
the cache. On an accelerator most sets are one tile.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.walks import Matrices, Matrix
from tabtree.training.shapes import bucket

_CPU_TILE_CHUNKS, _ACCELERATOR_TILE_CHUNKS = 256, 2**15


class Capacity(NamedTuple):
    graphs: int
    vertex_chunks: int
    edge_chunks: int

    @classmethod
    def of(cls, packed: Packed) -> Self:
        """Typical of the set, but with room for its largest graph."""
        vertices, edges = np.diff(packed.vertex_starts), np.diff(packed.edge_starts)
        wanted = min(_ACCELERATOR_TILE_CHUNKS, vertices.sum())  # few launches, within its memory
        if jax.default_backend() == "cpu":
            wanted = min(_CPU_TILE_CHUNKS, vertices.sum() // 8)
        vertex_chunks = bucket(max(wanted, vertices.max()))
        share = vertex_chunks / vertices.sum()
        n_graphs = min(bucket(1.25 * share * np.count_nonzero(vertices)), packed.n_rows)
        return cls(n_graphs, vertex_chunks, bucket(max(1.1 * share * edges.sum(), edges.max())))


class Tile(NamedTuple):
    graphs: jax.Array  # [capacity]: their numbers in the set; unused places name the empty graph
    chunks: jax.Array  # [vertex chunks]: where each lies in the set
    owners: jax.Array  # [vertex chunks]: places in `graphs`; out of range for an unused chunk
    matrices: Matrices


def for_each_tile(
    packed: Packed,
    chosen: jax.Array,
    capacity: Capacity,
    visit: Callable[[Tile, jax.Array], jax.Array],
    carried: jax.Array,
) -> jax.Array:
    """Folds `visit` over tiles that together hold each graph for which `chosen` is True."""
    size = packed.n_rows + capacity.graphs
    (queue,), n_chosen = jnp.nonzero(chosen, size=size, fill_value=packed.n_rows), chosen.sum()

    def next_tile(state: tuple) -> tuple[jax.Array, jax.Array]:
        done, carried = state
        window = jax.lax.dynamic_slice_in_dim(queue, done, capacity.graphs)
        tile, n_taken = _fill(packed, window, capacity)
        return done + n_taken, visit(tile, carried)

    return jax.lax.while_loop(
        lambda state: state[0] < n_chosen, next_tile, (jnp.int32(0), carried)
    )[1]


def _fill(packed: Packed, window: jax.Array, capacity: Capacity) -> tuple[Tile, jax.Array]:
    """A tile of as many of the window's first graphs as fit, and their count."""

    def ends_and_moves(starts: jax.Array) -> tuple[jax.Array, jax.Array]:
        """In chunks: where each graph ends in the tile, and its place in the set less that."""
        ends = jnp.cumsum(starts[window + 1] - starts[window])
        return ends, starts[window + 1] - ends

    vertex_ends, vertex_moves = ends_and_moves(packed.vertex_starts)
    edge_ends, edge_moves = ends_and_moves(packed.edge_starts)
    fits = (vertex_ends <= capacity.vertex_chunks) & (edge_ends <= capacity.edge_chunks)
    n_taken = fits.sum()

    def locate(ends: jax.Array, moves: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
        method = "compare_all" if count * len(ends) <= 2**20 else "scan_unrolled"
        owners = jnp.searchsorted(ends, jnp.arange(count), side="right", method=method)
        return owners, jnp.where(owners < n_taken, jnp.arange(count) + moves[owners], 0)

    owners, chunks = locate(vertex_ends, vertex_moves, capacity.vertex_chunks)
    edge_owners, edge_chunks = locate(edge_ends, edge_moves, capacity.edge_chunks)
    used, edge_used = (owners < n_taken)[:, None], (edge_owners < n_taken)[:, None]

    def of_edges(values: jax.Array, move: jax.Array | int) -> jax.Array:
        return jnp.where(edge_used, values.reshape(-1, CHUNK)[edge_chunks] - move, 0).ravel()

    def in_tile(matrix: Matrix) -> Matrix:
        move = CHUNK * vertex_moves[edge_owners, None]
        row_ends = matrix.indptr[1:].reshape(-1, CHUNK)[chunks] - CHUNK * edge_moves[owners, None]
        row_ends = jnp.where(used, row_ends, CHUNK * edge_ends[n_taken - 1])
        cells = of_edges(matrix.rows, move), of_edges(matrix.columns, move)
        return Matrix(of_edges(matrix.data, 0), *cells, jnp.pad(row_ends.ravel(), (1, 0)))

    graphs = jnp.where(fits, window, packed.n_rows)
    owners = jnp.where(used[:, 0], owners, capacity.graphs)
    matrices = tuple(tuple(map(in_tile, ways)) for ways in packed.matrices)
    return Tile(graphs, chunks, owners, matrices), n_taken
