"""Visiting only the graphs of one tree node, a tile at a time: a batch of graphs of fixed size.

A loop over tiles has one compilation. On a CPU it does work in proportion to the node, and stays in
the cache. On an accelerator most sets are one tile.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, cast

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.treeg.fast_walks import FirstNeighbours
from tabtree.models.treeg.layout.packing import CHUNK, Packed
from tabtree.models.treeg.layout.places import true_places
from tabtree.models.treeg.walks import GraphMatrix, Matrices, Matrix
from tabtree.training.shapes import bucket

_CPU_TILE_CHUNKS, _ACCELERATOR_TILE_CHUNKS = 256, 2**15


class Capacity(NamedTuple):
    """Holds how much a tile has room for."""

    graphs: int
    vertex_chunks: int
    edge_chunks: int

    @classmethod
    def of(cls, packed: Packed) -> Self:
        """Returns a capacity with the set's own proportions, and room for its largest graph."""
        vertices, edges = np.diff(packed.vertex_starts), np.diff(packed.edge_starts)  # in chunks
        if jax.default_backend() == "cpu":
            wanted = min(_CPU_TILE_CHUNKS, vertices.sum() // 8)
        else:  # few launches, within its memory
            wanted = min(_ACCELERATOR_TILE_CHUNKS, vertices.sum())
        vertex_chunks = bucket(max(wanted, vertices.max()))
        share = vertex_chunks / vertices.sum()
        n_graphs = min(bucket(1.25 * share * np.count_nonzero(vertices)), packed.n_rows)
        return cls(n_graphs, vertex_chunks, bucket(max(1.1 * share * edges.sum(), edges.max())))


class Tile(NamedTuple):
    """Holds some graphs of the set, with their vertices numbered anew from 0."""

    graphs: jax.Array  # their numbers in the set; unused entries name the empty graph
    chunks: jax.Array  # [vertex chunks]: where each lies in the set
    graph_of_chunk: jax.Array  # indices into `graphs`; out of range for an unused chunk
    matrices: Matrices


def for_each_tile(
    packed: Packed,
    is_chosen: jax.Array,
    capacity: Capacity,
    visit: Callable[[Tile, jax.Array], jax.Array],
    carry: jax.Array,
) -> jax.Array:
    """Runs `carry = visit(tile, carry)` over tiles that together hold each chosen graph once."""
    size = packed.n_rows + capacity.graphs
    queue = true_places(is_chosen, size, packed.n_rows)
    n_chosen = is_chosen.sum()

    def visit_next(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        n_done, carry = state
        waiting = jax.lax.dynamic_slice_in_dim(queue, n_done, capacity.graphs)
        tile, n_taken = _fill(packed, waiting, capacity)
        return n_done + n_taken, visit(tile, carry)

    start = jnp.int32(0), carry
    _, carry = jax.lax.while_loop(lambda state: state[0] < n_chosen, visit_next, start)
    return carry


def _fill(packed: Packed, waiting: jax.Array, capacity: Capacity) -> tuple[Tile, jax.Array]:
    """Returns a tile of as many of the waiting graphs as fit, from the first, and their count."""

    def ends_and_shifts(starts: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns, in chunks, where each graph ends in the tile, and how much later in the set."""
        ends = jnp.cumsum(starts[waiting + 1] - starts[waiting])
        return ends, starts[waiting + 1] - ends

    vertex_ends, vertex_shifts = ends_and_shifts(packed.vertex_starts)
    edge_ends, edge_shifts = ends_and_shifts(packed.edge_starts)
    fits = (vertex_ends <= capacity.vertex_chunks) & (edge_ends <= capacity.edge_chunks)
    n_taken = fits.sum()

    def locate(ends: jax.Array, shifts: jax.Array, n_chunks: int) -> tuple[jax.Array, jax.Array]:
        """Returns the graph of each of the tile's chunks, and where the chunk lies in the set."""
        method = "compare_all" if n_chunks * len(ends) <= 2**20 else "scan_unrolled"
        graph = jnp.searchsorted(ends, jnp.arange(n_chunks), side="right", method=method)
        return graph, jnp.where(graph < n_taken, jnp.arange(n_chunks) + shifts[graph], 0)

    vertex_graph, vertex_chunks = locate(vertex_ends, vertex_shifts, capacity.vertex_chunks)
    edge_graph, edge_chunks = locate(edge_ends, edge_shifts, capacity.edge_chunks)
    vertex_is_used, edge_is_used = vertex_graph < n_taken, edge_graph < n_taken

    def take_edges(values: jax.Array, shift: jax.Array | int) -> jax.Array:
        taken = values.reshape(-1, CHUNK)[edge_chunks] - shift
        return jnp.where(edge_is_used[:, None], taken, 0).ravel()

    def take_lists(values: jax.Array) -> jax.Array:
        taken = values.reshape(-1, CHUNK * values.shape[1])[vertex_chunks]
        return jnp.where(vertex_is_used[:, None], taken, 0).reshape(-1, values.shape[1])

    def take_matrix(matrix: GraphMatrix) -> GraphMatrix:
        vertex_shift = CHUNK * vertex_shifts[edge_graph, None]
        if isinstance(matrix, FirstNeighbours):
            return FirstNeighbours(
                offsets=take_lists(matrix.offsets),
                weights=take_lists(matrix.weights),
                other_sources=take_edges(matrix.other_sources, vertex_shift),
                other_targets=take_edges(matrix.other_targets, vertex_shift),
                other_weights=take_edges(matrix.other_weights, 0),
            )
        edge_shift = CHUNK * edge_shifts[vertex_graph, None]
        row_ends = matrix.indptr[1:].reshape(-1, CHUNK)[vertex_chunks] - edge_shift
        row_ends = jnp.where(vertex_is_used[:, None], row_ends, CHUNK * edge_ends[n_taken - 1])
        return Matrix(
            data=take_edges(matrix.data, 0),
            rows=take_edges(matrix.rows, vertex_shift),
            columns=take_edges(matrix.columns, vertex_shift),
            indptr=jnp.pad(row_ends.ravel(), (1, 0)),
        )

    matrices = cast(tuple[tuple[GraphMatrix, ...], ...], packed.matrices)
    tile = Tile(
        graphs=jnp.where(fits, waiting, packed.n_rows),
        chunks=vertex_chunks,
        graph_of_chunk=jnp.where(vertex_is_used, vertex_graph, capacity.graphs),
        matrices=tuple(tuple(map(take_matrix, directions)) for directions in matrices),
    )
    return tile, n_taken
