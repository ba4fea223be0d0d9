"""Which vertices, edges and features a TREE-G model used, and its trees in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import Vertices
from tabtree.errors import InputError
from tabtree.layers.precision import in_float32
from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.boosting import trees_of
from tabtree.models.treeg.layout.packing import has_constant, pack, unpack_vertices
from tabtree.models.treeg.split_function import Split, route
from tabtree.models.treeg.steps import steps_of
from tabtree.models.treeg.walks import anywhere, walk_type_at

if TYPE_CHECKING:
    import pandas as pd

    from tabtree.core.trained_model import TrainedModel


@dataclass(frozen=True)
class GraphExplanation:
    """Of one prediction."""

    vertex_importance: np.ndarray  # [vertices], summing to one
    edges: np.ndarray  # [edges, 2]; an undirected edge is listed once
    edge_importance: np.ndarray  # [edges]: how many splits on the paths walk over each
    directed: bool

    def draw(self, labels: Any = None, max_vertices: int = 300) -> Any:
        """A matplotlib figure. A larger graph is cut to its most important vertices."""
        from tabtree.models.treeg.drawing import draw_explanation

        return draw_explanation(**vars(self), labels=labels, max_vertices=max_vertices)


@in_float32()
def explain(model: TrainedModel, graph: Graph | Any, vertex: int | None = None) -> GraphExplanation:
    """The paper's importance for one graph or, under a vertex model, for one of its vertices.

    Each tree ranks the vertices by how many splits on the path used a subset that holds them, with
    rank 1 for the most used. Then  importance(i) ∝ Σ_T |y_T| · 2^(−rank_T(i)).
    """
    from scipy.special import softmax
    from scipy.stats import rankdata

    per_vertex = _encoder(model).per_vertex
    if per_vertex != (vertex is not None):
        raise InputError("Give a `vertex` for a model of vertices, and none for a model of graphs.")
    rows = model.encoder.encode(Vertices.of(graph, [vertex]) if per_vertex else [graph])
    whole = rows.graph if per_vertex else rows
    packed, adjacency = pack(rows, model.config), whole.adjacency.astype(np.float32)

    directed, aggregates = whole.directed, find_aggregates(model.config.aggregates)
    log_scores = np.full(len(whole.features), -np.inf)  # 2^(−rank) underflows in a large graph
    uses, steps = 0 * adjacency, steps_of(whole, model.config.normalise)
    walkable = [(steps.matrix(n) != 0).astype(np.float32) for n in range(len(steps.weights))]
    for tree in trees_of(model.variables):
        leaves, subsets = map(np.asarray, route(aggregates, packed, tree.splits))
        subsets, counts, node = (
            unpack_vertices(subsets, whole.sizes),
            np.zeros(len(log_scores)),
            leaves[0],
        )
        size = np.abs(tree.values[node]).sum()
        while node:
            split = _split_at(tree.splits, (node - 1) // 2)
            counts += subsets[split.subset]
            own = walkable[split.edge_label]
            walked = _walked_edges(own, split, subsets[split.subset], vertex)
            uses = uses + (walked if directed else (walked + walked.T != 0))
            node = split.node
        if size:
            log_scores = np.logaddexp(log_scores, np.log(size) - np.log(2) * rankdata(-counts))

    if not directed:
        adjacency = scipy.sparse.triu(adjacency)
    edges = np.column_stack(adjacency.nonzero())
    walked = uses[edges[:, 0], edges[:, 1]] if len(edges) else np.zeros(0)
    importance = softmax(log_scores if np.isfinite(log_scores).all() else np.zeros(len(log_scores)))
    return GraphExplanation(importance, edges, walked.astype(int), directed)


def _walked_edges(adjacency: Any, split: Split, subset: np.ndarray, vertex: int | None) -> Any:
    """1 at each edge that lies on one of the walks that the split counts."""
    forward = adjacency.T.tocsr() if split.reverse else adjacency
    kind, length = walk_type_at(split.walk_type), int(split.walk_length)
    starts, ends = kind.starts(subset), kind.ends(subset)
    if vertex is not None:
        ends = ends & (np.arange(len(subset)) == vertex)
    if kind.closed:  # one line per vertex, since a walk must return to its own start
        first = last = scipy.sparse.eye_array(len(subset), format="csr")[
            np.flatnonzero(starts & ends)
        ]
    else:
        first, last = (scipy.sparse.csr_array(mask[None].astype(float)) for mask in (starts, ends))
    reached, reaching = [first], [last]
    for _ in range(length - 1):
        reached.append(reached[-1] @ forward)
        reaching.append(reaching[-1] @ forward.T)

    sources, targets = forward.nonzero()
    used = np.zeros(len(sources), bool)
    for before in range(length):  # the edge as the walk's first, second, … step
        pairs = (
            reached[before]
            .tocsc()[:, sources]
            .multiply(reaching[length - 1 - before].tocsc()[:, targets])
        )
        used |= pairs.sum(axis=0) > 0
    found = scipy.sparse.csr_array((used, (sources, targets)), shape=forward.shape)
    return (found.T if split.reverse else found).astype(np.float32)


def feature_importance(model: TrainedModel) -> pd.Series:
    """Each feature's share of the splits' total gain."""
    import pandas as pd

    names, splits = _feature_names(model), model.variables["splits"]
    gains = np.bincount(splits["feature"].ravel(), splits["gain"].ravel(), len(names))
    return pd.Series(gains / (gains.sum() or 1), index=names, name="importance")


def rules(model: TrainedModel, tree: int = 0) -> str:
    """One tree as nested if/else. Each test also names the two subsets that it makes, if used."""
    trees = list(trees_of(model.variables))
    if tree not in range(len(trees)):
        raise InputError(f"The model has {len(trees)} trees, so there is no tree {tree}.")
    splits, values = trees[tree]
    names, origins = _feature_names(model), _encoder(model).origins
    for place in () if origins is None else np.flatnonzero(origins):
        names[place] = f"({names[place]} − {origins[place]:.15g})"
    per_vertex = _encoder(model).per_vertex

    def lines(node: int) -> list[str]:
        if node not in splits.node:
            return [_describe_leaf(model, values, node)]
        number = int(np.flatnonzero(splits.node == node)[0])
        split = _split_at(splits, number)
        test = f"if {_describe_value(model, split, names[split.feature])} > {split.threshold:.4g}:"
        if {2 * number + 1, 2 * number + 2} & set(splits.subset):
            source = _subset_name(split.subset)
            adds_up = find_aggregates(model.config.aggregates)[split.aggregate].adds_up
            scaled = f" / |{source}|" if adds_up and not per_vertex else ""
            test += f"  # S{number}+ is {source} above {split.threshold:.4g}{scaled}, "
            test += f"S{number}- the rest"
        yes, no = (["  " + line for line in lines(2 * number + side)] for side in (2, 1))
        return [test, *yes, "else:", *no]

    return "\n".join(lines(0))


def _describe_value(model: TrainedModel, split: Split, feature: str) -> str:
    subset, kind = _subset_name(split.subset), walk_type_at(split.walk_type)
    per_vertex, edge_labels = _encoder(model).per_vertex, _encoder(model).edge_labels
    aggregate = "" if per_vertex else f"{model.config.aggregates[split.aggregate]} of "
    if not split.walk_length:
        if split.subset == 0:
            return f"{aggregate}{feature}"
        is_wide = per_vertex or kind.ends is anywhere
        return f"{aggregate}{feature}" + (f" (0 outside {subset})" if is_wide else f" in {subset}")
    walks = "normalised " * model.config.normalise + "reversed " * int(split.reverse)
    walks += f"{split.walk_length}-step walks"
    if split.edge_label:
        walks += f" on edges labelled {edge_labels[split.edge_label - 1]}"
    return f"{aggregate}{feature} over {walks} {kind.words} {subset}"


def _describe_leaf(model: TrainedModel, values: np.ndarray, node: int) -> str:
    targets, base = model.target_encoder, model.variables["base"]
    if model.config.averages:  # the tree's own vote
        values = values * len(model.variables["values"])
    if not model.fitted.task.gives_probabilities:
        if model.config.averages:
            return f"predict {targets.decode((base + values[node])[None])[0]:.4g}"
        return f"add {values[node, 0] * targets.spread:.4g}"
    if model.config.averages:
        shares = np.clip(base + values[node], 0, 1)
        return ", ".join(
            f"P({label}) = {share:.3f}" for label, share in zip(targets.labels, shares, strict=True)
        )
    output = np.abs(values).sum(axis=0).argmax()
    return f"add {values[node, output]:.4g} to logit({targets.labels[output]})"


def _subset_name(subset: int) -> str:
    return f"S{(subset - 1) // 2}{'+' if subset % 2 == 0 else '-'}" if subset else "V"


def _split_at(splits: Split, number: int) -> Split:
    return Split(*(field[number] for field in splits))


def _feature_names(model: TrainedModel) -> list[str]:
    names = _encoder(model).feature_names
    return names + ["(one)"] * has_constant(model.config, len(names))


def _encoder(model: TrainedModel) -> Any:
    model.require("treeg")
    return model.encoder
