"""An explanation, drawn on its graph."""

from typing import Any

import networkx
import numpy as np
from matplotlib.figure import Figure

from tabtree.errors import InputError


def draw_explanation(
    vertex_importance: np.ndarray,
    edges: np.ndarray,
    edge_importance: np.ndarray,
    directed: bool,
    labels: Any,
    max_vertices: int,
) -> Figure:
    importance, uses = vertex_importance, edge_importance
    labels = range(len(importance)) if labels is None else list(labels)
    if len(labels) != len(importance):
        raise InputError(f"There are {len(importance)} vertices but {len(labels)} labels.")
    touched = np.bincount(edges.ravel(), np.repeat(uses, 2), len(importance))
    shown = np.lexsort((-importance, -touched if len(importance) > max_vertices else -importance))
    shown = np.sort(shown[:max_vertices])
    kept = np.isin(edges, shown).all(axis=1)

    graph = networkx.DiGraph() if directed else networkx.Graph()
    graph.add_nodes_from(shown.tolist())
    graph.add_edges_from(edges[kept].tolist())
    places = _layout(graph.to_undirected())
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    axes = figure.subplots()
    axes.set_axis_off()
    size = min(400, 15_000 / len(shown))
    widths = 0.5 + 4 * uses[kept] / max(uses.max(initial=0), 1)
    networkx.draw_networkx_edges(
        graph,
        places,
        edges[kept].tolist(),
        width=widths,
        edge_color="#888888",
        node_size=size,
        ax=axes,
    )
    x, y = np.array([places[vertex] for vertex in shown]).T
    dots = axes.scatter(
        x, y, size, importance[shown], cmap="YlOrRd", vmin=0, edgecolors="#444444", zorder=2
    )
    if len(shown) <= 80:
        for vertex in shown:
            colour = "white" if importance[vertex] > 0.7 * importance[shown].max() else "black"
            text = str(labels[vertex])
            axes.annotate(
                text,
                tuple(places[vertex]),
                ha="center",
                va="center",
                size=8,
                color=colour,
                parse_math=False,
            )
    figure.colorbar(dots, label="vertex importance", shrink=0.7)
    cut = f"; {len(shown)} of {len(importance)} vertices" if len(shown) < len(importance) else ""
    axes.set_title(f"Thicker edges are walked by more splits{cut}", size=10)
    return figure


def _layout(graph: Any) -> dict[int, np.ndarray]:
    """Kamada–Kawai, with separate components held a little beyond the longest path."""
    lengths = dict(networkx.shortest_path_length(graph))
    apart = 1 + max(max(row.values()) for row in lengths.values())
    distances = {a: {b: lengths[a].get(b, 0.7 * apart) for b in graph} for a in graph}
    return networkx.kamada_kawai_layout(graph, dist=distances)
