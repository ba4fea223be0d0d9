"""Laying graphs out on the device, in a few shapes so that little is compiled.

Each graph's vertices, and its edges, are padded to whole chunks of eight. A reduction over a
graph is then mostly dense, and picking some graphs copies chunks and not single numbers.
"""

from typing import NamedTuple

import jax
import numpy as np

from tabtree.data.graphs.sets import GraphSet, Vertices, joined_ranges
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.steps import steps_of
from tabtree.models.treeg.walks import WALK_TYPES, Matrices, Matrix, closed_walks
from tabtree.training.shapes import bucket

CHUNK = 8


class Packed(NamedTuple):
    features: jax.Array  # [features, vertices]
    real: jax.Array  # bool [vertices]; False for padding
    matrices: Matrices
    cycles: jax.Array  # diag(A^d): [1 + edge labels, lengths, vertices]
    vertex_starts: jax.Array  # [graphs + 2], in chunks; the last graph is an empty one, for padding
    edge_starts: jax.Array  # [graphs + 2], in chunks
    owners: jax.Array  # [vertex chunks]: the graph of each
    rows: jax.Array | None  # for a vertex task, the vertex of each row

    @property
    def n_rows(self) -> int:
        """With padding."""
        return len(self.vertex_starts) - 2 if self.rows is None else len(self.rows)


def pack(inputs: GraphSet | Vertices, config: Config) -> Packed:
    graphs = inputs.graph if isinstance(inputs, Vertices) else inputs
    owners = np.repeat(np.arange(len(graphs)), graphs.sizes)
    steps = steps_of(graphs, config.normalise)
    edge_counts = np.bincount(owners[steps.sources], minlength=len(graphs))
    vertex_starts, edge_starts = _chunk_starts(graphs.sizes), _chunk_starts(edge_counts)
    n_places, n_edge_places = (CHUNK * bucket(s[-1]) for s in (vertex_starts, edge_starts))
    places = _places(graphs.sizes, vertex_starts)
    edge_places = _places(edge_counts, edge_starts)
    last_rows = CHUNK * vertex_starts[1 : len(graphs) + 1] - 1

    def padded(values: np.ndarray) -> np.ndarray:
        result = np.zeros((*values.shape[:-1], n_places), values.dtype)
        result[..., places] = values
        return result

    def padded_matrices(ends: np.ndarray, starts: np.ndarray) -> list[Matrix]:
        """One for each edge label."""
        # A graph's padding edges have the weight 0, and are loops on its last vertex.
        degrees = padded(np.bincount(ends, minlength=len(places)))
        degrees[last_rows] += -edge_counts % CHUNK
        rows = np.repeat(np.arange(n_places, dtype=np.int32), degrees)
        rows = np.pad(rows, (0, n_edge_places - len(rows)))
        order, columns = np.argsort(ends, kind="stable"), rows.copy()
        data = np.zeros((len(steps.weights), n_edge_places), np.float32)
        data[:, edge_places], columns[edge_places] = steps.weights[:, order], places[starts[order]]
        cells = jax.device_put((rows, columns, np.pad(np.cumsum(degrees, dtype=np.int32), (1, 0))))
        return [Matrix(jax.device_put(own), *cells) for own in data]

    ways = [(steps.targets, steps.sources), (steps.sources, steps.targets)][: 1 + graphs.directed]
    matrices = tuple(zip(*(padded_matrices(*way) for way in ways), strict=True))

    columns = graphs.features.T
    if has_constant(config, len(columns)):
        columns = np.vstack([columns, np.ones((1, len(places)), np.float32)])
    n_cycles = config.max_walk_length * any(WALK_TYPES[name].closed for name in config.walk_types)
    rows = None
    if isinstance(inputs, Vertices):
        rows = np.resize(places[inputs.numbers], bucket(len(inputs))).astype(np.int32)
    chunk_owners = np.searchsorted(vertex_starts[1:-1], np.arange(n_places // CHUNK), side="right")
    packed = (
        padded(columns),
        padded(np.ones(len(places), bool)),
        matrices,
        padded(np.stack([closed_walks(steps.matrix(n), n_cycles) for n in range(len(matrices))])),
        vertex_starts,
        edge_starts,
        chunk_owners.astype(np.int32),
        rows,
    )
    return Packed(*jax.device_put(packed))


def has_constant(config: Config, n_features: int) -> bool:
    return config.constant_feature or not n_features


def unpack_vertices(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[..., padded vertices] → [..., vertices]."""
    return values[..., _places(sizes, _chunk_starts(sizes))]


def _chunk_starts(counts: np.ndarray) -> np.ndarray:
    chunks = np.zeros(bucket(len(counts)) + 2, np.int32)
    chunks[1 : len(counts) + 1] = -(-counts // CHUNK)
    return np.cumsum(chunks, dtype=np.int32)


def _places(counts: np.ndarray, chunk_starts: np.ndarray) -> np.ndarray:
    """Where each item lies once every graph's items start on a chunk."""
    return joined_ranges(CHUNK * chunk_starts[: len(counts)], counts)
