"""Graphs in packs of one shape, which the training loop takes for its rows.

A pack holds several small graphs, or the one graph of a vertex task. Its slots are its graphs, or
the chosen vertices.
"""

from typing import Any, NamedTuple

import numpy as np

from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.training.shapes import bucket

_PACK_VERTICES = 256  # unless a graph is larger


class Packs(NamedTuple):
    """Each array has the packs on its first axis. Padding edges have the weight 0."""

    features: Any  # [packs, vertices, features]
    real: Any  # bool [packs, vertices]
    sources: Any  # int [packs, edges]; every edge is listed both ways
    targets: Any
    weights: Any  # 1 or 0
    slots: Any  # [packs, vertices]: each vertex's slot; or [packs, slots]: each slot's vertex
    rows: Any  # [packs, slots]: each slot's row of the inputs, or −1


def pack(inputs: GraphSet | Vertices, order: np.ndarray) -> Packs:
    """The graphs fill packs in this `order`."""
    graphs = inputs.graph if isinstance(inputs, Vertices) else inputs[order]
    sizes = np.array([len(graphs.features)]) if isinstance(inputs, Vertices) else graphs.sizes
    targets, sources = (graphs.adjacency + graphs.adjacency.T).nonzero()
    owners = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.column_stack([sizes, np.bincount(owners[targets], minlength=len(sizes))])
    counts = np.column_stack([counts, np.ones_like(sizes)])  # [graphs, (vertices, edges, slots)]

    n_graphs = min(max(sizes.max(), _PACK_VERTICES) / sizes.mean(), len(sizes))  # in a typical pack
    typical = counts.mean(axis=0) * n_graphs * ([1, 1.1, 1.5] if len(sizes) > 1 else 1)
    n_vertices, n_edges, n_slots = room = [bucket(n) for n in np.maximum(typical, counts.max(0))]
    homes = _fill_in_order(counts, np.array(room))

    vertex_places, slots = _places(homes[owners]), _places(homes)
    edge_places, local = _places(homes[owners[targets]]), vertex_places[1].astype(np.int32)

    def placed(values: np.ndarray, places: tuple, length: int, padding: int = 0) -> np.ndarray:
        result = np.full((homes[-1] + 1, length, *values.shape[1:]), padding, values.dtype)
        result[places] = values
        return result

    if isinstance(inputs, Vertices):
        slots, n_slots = _places(np.zeros(len(order), int)), bucket(len(order))
        links = placed(inputs.numbers[order].astype(np.int32), slots, n_slots)
    else:  # a padding vertex names a slot that does not exist
        links = placed(slots[1][owners].astype(np.int32), vertex_places, n_vertices, n_slots)
    return Packs(
        placed(graphs.features, vertex_places, n_vertices),
        placed(np.ones(len(owners), bool), vertex_places, n_vertices),
        placed(local[sources], edge_places, n_edges),
        placed(local[targets], edge_places, n_edges),
        placed(np.ones(len(sources), np.float32), edge_places, n_edges),
        links,
        placed(order.astype(np.int32), slots, n_slots, -1),
    )


def _fill_in_order(counts: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The pack of each graph. A new pack starts when the next graph does not fit."""
    homes, home, used = np.zeros(len(counts), int), 0, np.zeros_like(room)
    for graph, needed in enumerate(counts):
        if (used + needed > room).any():
            home, used = home + 1, np.zeros_like(room)
        homes[graph], used = home, used + needed
    return homes


def _places(homes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For items sorted by pack: their pack, and their place in it."""
    return homes, np.arange(len(homes)) - np.searchsorted(homes, homes)
