"""Graphs padded into packs of one shape, which the training loop takes for its rows.

A pack holds several small graphs, or the one graph of a vertex task. Its slots are what gets a
prediction: its graphs, or the chosen vertices.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.training.shapes import bucket

PACK_VERTICES = 256  # unless a graph is larger
# A pack's room for vertices, edges and graphs, as multiples of what average graphs would need.
_HEADROOM = (1, 1.1, 1.5)

Array: TypeAlias = Any  # NumPy's on the host, and JAX's in a network
Places = tuple[np.ndarray, np.ndarray]  # each item's pack, and its position in that pack


class Packs(NamedTuple):
    """Holds packed graphs.

    Attributes:
        features: The vertices' features, [packs, vertices, features].
        real: Whether a vertex is not padding, [packs, vertices].
        sources: The vertex at which each edge starts, [packs, edges]. Each is listed both ways.
        targets: The vertex at which each edge ends, [packs, edges].
        weights: 1 for an edge and 0 for padding, [packs, edges].
        slots: For whole graphs, each vertex's slot, [packs, vertices]. For a vertex task, each
            slot's vertex, [packs, slots].
        rows: Each slot's row of the inputs, or −1 for padding, [packs, slots].
    """

    features: Array
    real: Array
    sources: Array
    targets: Array
    weights: Array
    slots: Array
    rows: Array


def pack(inputs: GraphSet | Vertices, order: np.ndarray) -> Packs:
    """Returns the inputs in packs, whose slots they fill in this order of their rows."""
    if isinstance(inputs, Vertices):
        graphs, sizes = inputs.graph, np.array([len(inputs.graph.features)])
    else:
        graphs = inputs[order]
        sizes = graphs.sizes
    targets, sources = (graphs.adjacency + graphs.adjacency.T).nonzero()
    graph_of_vertex = np.repeat(np.arange(len(sizes)), sizes)
    edge_counts = np.bincount(graph_of_vertex[targets], minlength=len(sizes))
    needs = np.column_stack([sizes, edge_counts, np.ones_like(sizes)])
    n_vertices, n_edges, n_slots = capacity = _capacity(needs)
    pack_of_graph = _fill_in_order(needs, np.array(capacity))

    vertex_places = _places(pack_of_graph[graph_of_vertex])
    edge_places = _places(pack_of_graph[graph_of_vertex[targets]])
    vertex_positions = vertex_places[1].astype(np.int32)

    def padded(values: np.ndarray, places: Places, length: int, padding: int = 0) -> np.ndarray:
        result = np.full((pack_of_graph[-1] + 1, length, *values.shape[1:]), padding, values.dtype)
        result[places] = values
        return result

    if isinstance(inputs, Vertices):
        slot_places, n_slots = _places(np.zeros(len(order), int)), bucket(len(order))
        slots = padded(inputs.numbers[order].astype(np.int32), slot_places, n_slots)
    else:
        slot_places = _places(pack_of_graph)
        slot_of_vertex = slot_places[1][graph_of_vertex].astype(np.int32)
        # A padding vertex names a slot that does not exist.
        slots = padded(slot_of_vertex, vertex_places, n_vertices, n_slots)
    return Packs(
        features=padded(graphs.features, vertex_places, n_vertices),
        real=padded(np.ones(len(graph_of_vertex), bool), vertex_places, n_vertices),
        sources=padded(vertex_positions[sources], edge_places, n_edges),
        targets=padded(vertex_positions[targets], edge_places, n_edges),
        weights=padded(np.ones(len(sources), np.float32), edge_places, n_edges),
        slots=slots,
        rows=padded(order.astype(np.int32), slot_places, n_slots, -1),
    )


def _capacity(needs: np.ndarray) -> list[int]:
    """Returns a pack's vertices, edges and slots, given those of each graph, [graphs, 3]."""
    sizes = needs[:, 0]
    graphs_per_pack = min(max(sizes.max(), PACK_VERTICES) / sizes.mean(), len(sizes))
    typical = needs.mean(axis=0) * graphs_per_pack * (_HEADROOM if len(sizes) > 1 else 1)
    return [bucket(count) for count in np.maximum(typical, needs.max(axis=0))]


def _fill_in_order(needs: np.ndarray, capacity: np.ndarray) -> np.ndarray:
    """Returns the pack of each graph. A new pack starts when the next graph does not fit."""
    pack_of_graph, current, used = np.zeros(len(needs), int), 0, np.zeros_like(capacity)
    for graph, needed in enumerate(needs):
        if (used + needed > capacity).any():
            current, used = current + 1, np.zeros_like(capacity)
        pack_of_graph[graph], used = current, used + needed
    return pack_of_graph


def _places(packs: np.ndarray) -> Places:
    """Returns the places of items that are sorted by their packs."""
    return packs, np.arange(len(packs)) - np.searchsorted(packs, packs)
