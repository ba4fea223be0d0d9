"""Drawing an explanation on its graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import networkx
import numpy as np
from matplotlib.figure import Figure

from tabtree.errors import InputError

if TYPE_CHECKING:
    from tabtree.models.treeg.explain import Explanation

_MAX_LABELLED_VERTICES = 80


def draw_explanation(
    explanation: Explanation, labels: Iterable[object] | None, max_vertices: int
) -> Figure:
    """Draws the figure of `Explanation.draw`."""
    importance, uses = explanation.vertex_importance, explanation.edge_importance
    n_vertices = len(importance)
    texts = [str(label) for label in (range(n_vertices) if labels is None else labels)]
    if len(texts) != n_vertices:
        raise InputError(f"There are {n_vertices} vertices but {len(texts)} labels.")
    # The vertices whose edges are walked most are shown, and among equals the most important.
    uses_by_vertex = np.bincount(explanation.edges.ravel(), np.repeat(uses, 2), n_vertices)
    shown = np.sort(np.lexsort((-importance, -uses_by_vertex))[:max_vertices])
    edge_is_shown = np.isin(explanation.edges, shown).all(axis=1)
    edges = explanation.edges[edge_is_shown].tolist()

    graph = networkx.DiGraph() if explanation.directed else networkx.Graph()
    graph.add_nodes_from(shown.tolist())
    graph.add_edges_from(edges)
    positions = _layout(graph.to_undirected())
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    axes = figure.subplots()
    axes.set_axis_off()
    dot_size = min(400, 15_000 / len(shown))
    widths = 0.5 + 4 * uses[edge_is_shown] / max(uses.max(initial=0), 1)
    networkx.draw_networkx_edges(
        graph, positions, edges, width=widths, edge_color="#888888", node_size=dot_size, ax=axes
    )
    x, y = np.array([positions[vertex] for vertex in shown]).T
    dots = axes.scatter(
        x, y, dot_size, importance[shown], cmap="YlOrRd", vmin=0, edgecolors="#444444", zorder=2
    )
    if len(shown) <= _MAX_LABELLED_VERTICES:
        for vertex in shown:
            is_dark = importance[vertex] > 0.7 * importance[shown].max()
            axes.annotate(
                texts[vertex],
                tuple(positions[vertex]),
                ha="center",
                va="center",
                size=8,
                color="white" if is_dark else "black",
                parse_math=False,
            )
    figure.colorbar(dots, label="vertex importance", shrink=0.7)
    title = "Thicker edges are walked by more splits"
    if len(shown) < n_vertices:
        title += f"; {len(shown)} of {n_vertices} vertices"
    axes.set_title(title, size=10)
    return figure


def _layout(graph: networkx.Graph) -> dict[int, np.ndarray]:
    """Returns Kamada–Kawai's positions, with separate components held about a diameter apart."""
    lengths = dict(networkx.shortest_path_length(graph))
    apart = 0.7 * (1 + max(max(row.values()) for row in lengths.values()))
    distances = {a: {b: lengths[a].get(b, apart) for b in graph} for a in graph}
    return networkx.kamada_kawai_layout(graph, dist=distances)
