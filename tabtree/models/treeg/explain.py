"""Which vertices, edges and features a TREE-G model used."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from tabtree.data.encoding.layout import Inputs
from tabtree.data.graphs.sets import Vertices
from tabtree.errors import InputError
from tabtree.layers.precision import in_float32
from tabtree.models.treeg.adjacency import Adjacency
from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.fit import trees_of
from tabtree.models.treeg.layout.packing import has_constant, pack, unpack_vertices
from tabtree.models.treeg.split_function import Split, route
from tabtree.models.treeg.walks import walk_type_at

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tabtree.core.trained_model import TrainedModel
    from tabtree.data.encoding.graphs import GraphEncoder


@dataclass(frozen=True)
class Explanation:
    """Explains one prediction by the vertices and edges that the splits on its paths used.

    Attributes:
        vertex_importance: Each vertex's share, [vertices], summing to one.
        edges: The graph's edges, int [edges, 2]. An undirected edge is listed once.
        edge_importance: How many of those splits walk over each edge, int [edges].
        directed: Whether the graph is directed.
    """

    vertex_importance: np.ndarray
    edges: np.ndarray
    edge_importance: np.ndarray
    directed: bool

    def draw(self, labels: Iterable[object] | None = None, max_vertices: int = 300) -> Figure:
        """Draws the graph, with its vertices coloured and its edges thickened by importance.

        Args:
            labels: The text on each vertex. By default its number.
            max_vertices: The most vertices drawn. A larger graph is cut to its most used ones.

        Returns:
            A matplotlib figure.
        """
        from tabtree.models.treeg.drawing import draw_explanation

        return draw_explanation(self, labels, max_vertices)


@in_float32()
def explain(model: TrainedModel, graph: Inputs, vertex: int | None = None) -> Explanation:
    """Gives the paper's importance of each vertex and edge for one prediction.

    Each tree ranks the vertices by how many splits on the path used a subset that holds them, with
    rank 1 for the most used. Then `importance(i) ∝ Σ_T |y_T| · 2^(−rank_T(i))`.

    Args:
        model: A TREE-G model.
        graph: One graph, in any form that the model takes.
        vertex: Under a model of vertices, the one whose prediction is explained.

    Returns:
        The explanation, which has `draw()`.
    """
    from scipy.special import softmax
    from scipy.stats import rankdata

    encoder, config = encoder_of(model), model.config
    if encoder.per_vertex != (vertex is not None):
        raise InputError("Give a `vertex` for a model of vertices, and none for a model of graphs.")
    row = encoder.encode(Vertices.of(graph, [vertex]) if encoder.per_vertex else [graph])
    graphs = row.graph if isinstance(row, Vertices) else row
    packed = pack(row, config)
    aggregates = find_aggregates(config.aggregates_for(packed.per_vertex))
    matrices = Adjacency.of(graphs, config.normalise).matrices()
    edges_by_label = [(matrix != 0).astype(np.float32) for matrix in matrices]

    n_vertices = len(graphs.features)
    log_scores = np.full(n_vertices, -np.inf)  # 2^(−rank) underflows in a large graph
    edge_uses = csr_array((n_vertices, n_vertices), dtype=np.float32)
    for tree in trees_of(model.variables):
        leaves, subsets = map(np.asarray, route(aggregates, packed, tree.splits))
        subsets, vertex_uses = unpack_vertices(subsets, graphs.sizes), np.zeros(n_vertices)
        node = leaves[0]
        while node:  # from the leaf up to the root
            split = tree.splits.at((node - 1) // 2)
            subset = subsets[split.subset]
            vertex_uses += subset
            walked = _walked_edges(edges_by_label[split.edge_label], split, subset, vertex)
            edge_uses += walked if graphs.directed else (walked + walked.T != 0)
            node = split.node
        if leaf_size := np.abs(tree.values[leaves[0]]).sum():
            log_terms = np.log(leaf_size) - np.log(2) * rankdata(-vertex_uses)
            log_scores = np.logaddexp(log_scores, log_terms)

    if not np.isfinite(log_scores).all():  # every leaf was 0, so no vertex counts for more
        log_scores = np.zeros(n_vertices)
    listed = graphs.adjacency if graphs.directed else scipy.sparse.triu(graphs.adjacency)
    edges = np.column_stack(listed.nonzero())
    edge_importance = edge_uses[edges[:, 0], edges[:, 1]] if len(edges) else np.zeros(0)
    return Explanation(softmax(log_scores), edges, edge_importance.astype(int), graphs.directed)


def feature_importance(model: TrainedModel) -> pd.Series:
    """Returns each feature's share of the splits' total gain.

    Args:
        model: A TREE-G model.

    Returns:
        A share for each feature, and for the constant feature "(one)", summing to one.
    """
    import pandas as pd

    names, splits = feature_names(model), model.variables["splits"]
    gains = np.bincount(splits["feature"].ravel(), splits["gain"].ravel(), len(names))
    return pd.Series(gains / (gains.sum() or 1), index=names, name="importance")


def feature_names(model: TrainedModel) -> list[str]:
    """Returns the names of the features that splits may use, with the constant one last."""
    names = list(encoder_of(model).feature_names)
    if has_constant(model.config, len(names)):
        names.append("(one)")
    return names


def encoder_of(model: TrainedModel) -> GraphEncoder:
    """Returns the model's encoder, and refuses a model that is not TREE-G."""
    model.require("treeg")
    return cast("GraphEncoder", model.encoder)


def _walked_edges(
    adjacency: csr_array, split: Split, subset: np.ndarray, vertex: int | None
) -> csr_array:
    """Returns a matrix with 1 at each edge that lies on one of the walks that the split counts."""
    forward = adjacency.T.tocsr() if split.reverse else adjacency
    walk_type, length = walk_type_at(split.walk_type), int(split.walk_length)
    starts, ends = walk_type.starts(subset), walk_type.ends(subset)
    if vertex is not None:
        ends = ends & (np.arange(len(subset)) == vertex)
    if walk_type.closed:  # one row per vertex, since a walk must return to its own start
        identity = scipy.sparse.eye_array(len(subset), format="csr")
        first = last = identity[np.flatnonzero(starts & ends)]
    else:
        first, last = csr_array(starts[None].astype(float)), csr_array(ends[None].astype(float))
    # Entry k holds the vertices that are k steps after a start, and those k steps before an end.
    after_start, before_end = [first], [last]
    for _ in range(length - 1):
        after_start.append(after_start[-1] @ forward)
        before_end.append(before_end[-1] @ forward.T)

    sources, targets = forward.nonzero()
    is_used = np.zeros(len(sources), bool)
    for n_before in range(length):  # the edge as the walk's first, second, … step
        leads_in = after_start[n_before].tocsc()[:, sources]
        leads_out = before_end[length - 1 - n_before].tocsc()[:, targets]
        is_used |= leads_in.multiply(leads_out).sum(axis=0) > 0
    used = csr_array((is_used, (sources, targets)), shape=forward.shape)
    return (used.T if split.reverse else used).astype(np.float32)
