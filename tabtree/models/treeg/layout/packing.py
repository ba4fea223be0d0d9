"""Laying graphs out on the device, in a few shapes so that little is compiled.

Each graph's vertices, and its edges, are padded to full chunks of eight. A reduction over a graph
is then mostly dense, and picking some graphs copies chunks and not single numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from tabtree.data.graphs.sets import GraphSet, Vertices, joined_ranges
from tabtree.models.treeg.adjacency import Adjacency
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.cycles import closed_walks
from tabtree.models.treeg.fast_walks import FirstNeighbours, NeighbourLists, stands_in_for
from tabtree.models.treeg.walks import WALK_TYPES, AnyMatrix, Matrices, Matrix
from tabtree.training.shapes import bucket

CHUNK = 8


class Packed(NamedTuple):
    """Holds a set of graphs on the device. Every size here includes padding.

    A row is what gets a prediction: a graph or, in a vertex task, a vertex.
    """

    features: jax.Array  # [features, vertices]
    real: jax.Array  # bool [vertices]; False for padding
    matrices: Matrices
    cycles: jax.Array  # diag(A^d): [1 + edge labels, lengths, vertices]
    vertex_starts: jax.Array  # [graphs + 2], in chunks; the last graph is an empty one, for padding
    edge_starts: jax.Array  # [graphs + 2], in chunks
    graph_of_chunk: jax.Array  # [vertex chunks]
    vertex_of_row: jax.Array | None  # [rows]; None in a graph task

    @property
    def per_vertex(self) -> bool:
        """Tells whether a row is a vertex, and not a graph."""
        return self.vertex_of_row is not None

    @property
    def n_rows(self) -> int:
        """Returns the number of rows, with padding."""
        if self.vertex_of_row is None:
            return len(self.vertex_starts) - 2
        return len(self.vertex_of_row)


class _Chunked(NamedTuple):
    """Where items (vertices or edges) lie once each graph's start on a chunk."""

    counts: np.ndarray  # of each graph's items
    starts: np.ndarray  # [graphs + 2], in chunks
    positions: np.ndarray  # of each item
    size: int  # of the padded array

    @classmethod
    def of(cls, counts: np.ndarray, n_spare_chunks: int = 0) -> "_Chunked":
        n_chunks = np.zeros(bucket(len(counts)) + 2, np.int32)
        n_chunks[1 : len(counts) + 1] = -(-counts // CHUNK)
        starts = np.cumsum(n_chunks, dtype=np.int32)
        positions = joined_ranges(CHUNK * starts[: len(counts)], counts)
        return cls(counts, starts, positions, CHUNK * bucket(starts[-1] + n_spare_chunks))

    @property
    def owners(self) -> np.ndarray:
        """Returns the graph of each item."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Returns values, [..., items], at their positions among zeros."""
        padded = np.zeros((*values.shape[:-1], self.size), values.dtype)
        padded[..., self.positions] = values
        return padded


def pack(inputs: GraphSet | Vertices, config: Config) -> Packed:
    """Puts encoded graphs, or some vertices of one, on the device with what the splits need."""
    graphs = inputs.graph if isinstance(inputs, Vertices) else inputs
    adjacency = Adjacency.of(graphs, config.normalise)
    vertices = _Chunked.of(graphs.sizes, n_spare_chunks=1)  # `NeighbourLists` needs a spare vertex
    directions = [adjacency]
    if graphs.directed:
        directions.append(adjacency._replace(sources=adjacency.targets, targets=adjacency.sources))
    lay_out = _as_stated
    if stands_in_for(Matrix):
        lay_out = _as_neighbour_lists if isinstance(inputs, Vertices) else _as_first_neighbours
    by_direction, edge_starts = lay_out(directions, vertices)

    features = graphs.features.T
    if has_constant(config, len(features)):
        features = np.vstack([features, np.ones((1, adjacency.n_vertices), np.float32)])
    counts_cycles = any(WALK_TYPES[name].closed for name in config.walk_types)
    max_cycle_length = config.max_walk_length if counts_cycles else 0
    cycles = np.stack([closed_walks(matrix, max_cycle_length) for matrix in adjacency.matrices()])
    chunks = np.arange(vertices.size // CHUNK)
    graph_of_chunk = np.searchsorted(vertices.starts[1:-1], chunks, side="right").astype(np.int32)
    vertex_of_row = None
    if isinstance(inputs, Vertices):  # the padding rows repeat the real ones
        positions = vertices.positions[inputs.numbers]
        vertex_of_row = np.resize(positions, bucket(len(inputs))).astype(np.int32)

    fields = {
        "features": vertices.pad(features),
        "real": vertices.pad(np.ones(adjacency.n_vertices, bool)),
        "matrices": tuple(zip(*by_direction, strict=True)),
        "cycles": vertices.pad(cycles),
        "vertex_starts": vertices.starts,
        "edge_starts": edge_starts,
        "graph_of_chunk": graph_of_chunk,
        "vertex_of_row": vertex_of_row,
    }
    return Packed(**jax.device_put(fields))


def has_constant(config: Config, n_features: int) -> bool:
    """Tells whether a feature of ones is added. Graphs with no features always get it."""
    return config.constant_feature or not n_features


def unpack_vertices(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Drops the padding from values, [..., padded vertices], of graphs with these sizes."""
    return values[..., _Chunked.of(sizes).positions]


# Each `_as_` function returns the matrices by direction and then by label, and `edge_starts`.
_LaidOut = tuple[Sequence[Sequence[AnyMatrix]], np.ndarray]


def _as_stated(directions: list[Adjacency], vertices: _Chunked) -> _LaidOut:
    """Lays the matrices out as `walks.Matrix` states them."""
    owners = vertices.owners[directions[0].sources]
    edges = _Chunked.of(np.bincount(owners, minlength=len(vertices.counts)))
    return [_matrices(direction, vertices, edges) for direction in directions], edges.starts


def _matrices(adjacency: Adjacency, vertices: _Chunked, edges: _Chunked) -> list[Matrix]:
    """Returns the matrix of each edge label. They share their indices on the device."""
    # A graph's padding edges have the weight 0, and are loops on its last vertex.
    degrees = vertices.pad(np.bincount(adjacency.targets, minlength=adjacency.n_vertices))
    last_vertices = CHUNK * vertices.starts[1 : len(vertices.counts) + 1] - 1
    degrees[last_vertices] += -edges.counts % CHUNK
    indptr = np.pad(np.cumsum(degrees, dtype=np.int32), (1, 0))
    rows = np.repeat(np.arange(vertices.size, dtype=np.int32), degrees)
    rows = np.pad(rows, (0, edges.size - len(rows)))

    by_target = np.argsort(adjacency.targets, kind="stable")
    columns = rows.copy()
    columns[edges.positions] = vertices.positions[adjacency.sources[by_target]]
    indices = jax.device_put((rows, columns, indptr))
    weights_by_label = edges.pad(adjacency.weights[:, by_target])
    return [Matrix(jax.device_put(weights), *indices) for weights in weights_by_label]


def _as_neighbour_lists(directions: list[Adjacency], vertices: _Chunked) -> _LaidOut:
    """Lays the matrices out for a vertex task on a CPU, which has no tiles to take edges into."""
    by_direction = []
    for sources, targets, weights, _ in directions:
        ends = vertices.positions[sources], vertices.positions[targets]
        by_direction.append([NeighbourLists.of(*ends, row, vertices.size) for row in weights])
    return by_direction, np.zeros_like(vertices.starts)


def _as_first_neighbours(directions: list[Adjacency], vertices: _Chunked) -> _LaidOut:
    """Lays the matrices out for a graph task on a CPU. Only the steps left over count as edges."""
    n_graphs, owners = len(vertices.counts), vertices.owners
    degrees = [np.bincount(each.targets, minlength=len(owners)) for each in directions]
    length = FirstNeighbours.list_length(np.concatenate(degrees))
    n_others = [
        np.bincount(owners, np.maximum(of_direction - length, 0), n_graphs).astype(int)
        for of_direction in degrees
    ]
    edges = _Chunked.of(np.max(n_others, axis=0))

    by_direction = []
    for adjacency, of_direction, counts in zip(directions, degrees, n_others, strict=True):
        by_target = np.argsort(adjacency.targets, kind="stable")
        sources = vertices.positions[adjacency.sources[by_target]].astype(np.int32)
        targets = vertices.positions[adjacency.targets[by_target]].astype(np.int32)
        weights = adjacency.weights[:, by_target]
        places = joined_ranges(np.zeros_like(of_direction), of_direction)  # in the target's list
        is_listed = places < length
        cells = targets[is_listed], places[is_listed]
        offsets = np.zeros((vertices.size, length), np.int32)
        offsets[cells] = (sources - targets)[is_listed]
        list_weights = np.zeros((len(weights), vertices.size, length), np.float32)
        list_weights[:, *cells] = weights[:, is_listed]

        others = edges._replace(positions=joined_ranges(CHUNK * edges.starts[:n_graphs], counts))
        ends = others.pad(sources[~is_listed]), others.pad(targets[~is_listed])
        by_label = zip(list_weights, others.pad(weights[:, ~is_listed]), strict=True)
        indices = jax.device_put((offsets, *ends))  # which the labels share
        by_direction.append([FirstNeighbours(*indices, *jax.device_put(w)) for w in by_label])
    return by_direction, edges.starts
