"""Graphs as users give them, and as one flat set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from tabtree.data.edge_values import EdgeValues, in_matrix_order
from tabtree.errors import InputError

_PLAIN_EDGES = EdgeValues()


class Graph:
    """`edges` is [n_edges, 2], from source to target; `features` is [n_vertices, n_features].

    Repeated edges count once, and an undirected edge may be listed in either or both directions.
    With no features, give `n_vertices` if the last vertices have no edge. NaN marks a gap.
    `edge_weights` and `edge_labels` have one value for each row of `edges`.
    """

    def __init__(
        self,
        edges: Any,
        features: Any = None,
        directed: bool = False,
        *,
        n_vertices: int | None = None,
        edge_weights: Any = None,
        edge_labels: Any = None,
    ) -> None:
        self.edges, self.directed = _edge_array(edges), bool(directed)
        self.edge_weights, self.edge_labels = EdgeValues.of(
            len(self.edges), edge_weights, edge_labels
        )
        self.feature_names = tuple(map(str, getattr(features, "columns", ())))
        if features is None:
            count = self.edges.max(initial=-1) + 1 if n_vertices is None else n_vertices
            features = np.zeros((count, 0))
        self.features = _feature_array(features)
        if n_vertices not in (None, self.n_vertices):
            raise InputError(
                f"There are {n_vertices} vertices but {self.n_vertices} rows of features."
            )

    @property
    def n_vertices(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"<Graph: {self.n_vertices} vertices, {self.features.shape[1]} features, {kind}>"

    @classmethod
    def from_adjacency(
        cls, adjacency: Any, features: Any = None, directed: bool | None = None
    ) -> Graph:
        """From a dense or sparse matrix, whose non-zero (i, j) weighs an edge from i to j.

        By default it is directed if it is not symmetric.
        """
        matrix = scipy.sparse.csr_array(adjacency)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                f"An adjacency matrix must be square, but its shape is {matrix.shape}."
            )
        directed = bool((matrix != matrix.T).nnz) if directed is None else directed
        *ends, weights = scipy.sparse.find(matrix)
        return cls(
            np.column_stack(ends),
            features,
            directed,
            n_vertices=matrix.shape[0],
            edge_weights=None if (weights == 1).all() else weights,
        )

    @classmethod
    def from_networkx(cls, graph: Any, attributes: Sequence[str] | None = None) -> Graph:
        """Vertices are numbered in `graph.nodes` order. Their `attributes`, by default all of them
        sorted by name, are the features: numbers, or vectors of numbers. The edges' attributes
        "weight" and "label" are read too."""
        number = {vertex: place for place, vertex in enumerate(graph.nodes)}
        records = [record for _, record in graph.nodes(data=True)]
        present = {key for record in records for key in record}
        columns, names = [np.zeros((len(number), 0))], []
        for key in sorted(present, key=str) if attributes is None else attributes:
            given = [record[key] for record in records if record.get(key) is not None]
            gap = np.full(np.size(given[0]) if given else 1, np.nan)
            try:
                cells = [gap if r.get(key) is None else np.ravel(r[key]) for r in records]
                columns.append(np.array(cells, np.float64).reshape(len(number), len(gap)))
            except (TypeError, ValueError):
                raise InputError(
                    f"The vertex attribute {key!r} is not numeric, or varies in length. Encode it, "
                    "or choose others with Graph.from_networkx(graph, attributes=[...])."
                ) from None
            names += [str(key)] if len(gap) == 1 else [f"{key}[{i}]" for i in range(len(gap))]
        edges = [(number[source], number[target]) for source, target in graph.edges()]
        weights, labels = (
            [record.get(key, default) for *_, record in graph.edges(data=True)]
            if any(key in record for *_, record in graph.edges(data=True))
            else None
            for key, default in (("weight", 1), ("label", None))
        )
        converted = cls(
            edges, np.hstack(columns), graph.is_directed(), edge_weights=weights, edge_labels=labels
        )
        converted.feature_names = tuple(names)
        return converted

    @classmethod
    def from_edge_index(cls, data: Any) -> Graph:
        """From an object with `edge_index` [2, n_edges] and `x`, as in PyTorch Geometric.

        It may have `edge_weight` and `edge_type`. It is directed unless every edge is listed both
        ways, with the same of those.
        """
        graph = cls(
            np.asarray(data.edge_index).T,
            getattr(data, "x", None),
            directed=True,
            n_vertices=getattr(data, "num_nodes", None),
            edge_weights=getattr(data, "edge_weight", None),
            edge_labels=getattr(data, "edge_type", None),
        )
        given = [own for own in (graph.edge_weights, graph.edge_labels) if own is not None]
        codes = [np.unique(own, return_inverse=True)[1] for own in given]
        there, back = (np.column_stack([e, *codes]) for e in (graph.edges, graph.edges[:, ::-1]))
        graph.directed = not np.array_equal(np.unique(there, axis=0), np.unique(back, axis=0))
        return graph


def as_graph(value: Any) -> Graph:
    if isinstance(value, Graph):
        return value
    if hasattr(value, "edge_index"):
        return Graph.from_edge_index(value)
    if hasattr(value, "nodes") and hasattr(value, "is_directed"):
        return Graph.from_networkx(value)
    if scipy.sparse.issparse(value):
        return Graph.from_adjacency(value)
    raise InputError(
        "Expected a tabtree.Graph, a networkx graph, a sparse adjacency matrix or an object with "
        f"`edge_index`, but got {type(value).__name__}."
    )


def _edge_array(edges: Any) -> np.ndarray:
    if scipy.sparse.issparse(edges):
        raise InputError("Edges are a list of pairs. For a matrix, use Graph.from_adjacency.")
    array = np.asarray(edges)
    if array.size == 0:
        return np.zeros((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype == bool:
        raise InputError(
            f"Edges must be vertex numbers of shape [n_edges, 2], not {array.dtype} of shape "
            f"{array.shape}. For a matrix, use Graph.from_adjacency."
        )
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all() or (array % 1).any():
        raise InputError("Edges must name vertices by whole numbers, counted from 0.")
    return array.astype(np.int64)


def _feature_array(features: Any) -> np.ndarray:
    try:
        if hasattr(features, "isna"):
            features = features.to_numpy(np.float64, na_value=np.nan)
        array = np.asarray(features.toarray() if scipy.sparse.issparse(features) else features)
        array = array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Vertex features must be numbers: {error}") from None
    if array.ndim not in (1, 2):
        raise InputError(f"Features must be [n_vertices, n_features], not {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


@dataclass(frozen=True)
class GraphSet:
    """Many graphs as one block-diagonal graph. A row is a graph."""

    adjacency: scipy.sparse.csr_array  # bool; (i, j) is an edge from i to j
    features: np.ndarray  # [vertices, features]
    sizes: np.ndarray  # [graphs]: each graph's vertices are consecutive
    feature_names: tuple[str, ...] = ()
    edge_values: EdgeValues = _PLAIN_EDGES  # in the order in which `adjacency` stores the edges
    edge_label_names: tuple[str, ...] = ()  # once encoded: the labels that training saw

    @classmethod
    def from_edges(
        cls,
        edges: np.ndarray,
        features: np.ndarray,
        sizes: Any,
        directed: bool = False,
        feature_names: Iterable[str] = (),
        edge_values: EdgeValues = _PLAIN_EDGES,
    ) -> GraphSet:
        """`edges` [n_edges, 2] number the vertices across the whole set."""
        sizes, n_vertices = np.asarray(sizes, np.int64), len(features)
        if not directed:
            edges, edge_values = _both_ways(edges, edge_values)
        cells = np.ones(len(edges), bool), tuple(edges.T)
        adjacency = scipy.sparse.csr_array(cells, shape=(n_vertices, n_vertices))
        owners = np.repeat(np.arange(len(sizes)), sizes)
        if len(owners) != n_vertices or (owners[edges[:, 0]] != owners[edges[:, 1]]).any():
            raise InputError("The graphs' sizes, vertices and edges do not agree.")
        if not edge_values.is_empty:
            edge_values = in_matrix_order(edges, edge_values, sizes)
        return cls(adjacency, features, sizes, tuple(feature_names), edge_values)

    @classmethod
    def of(cls, graphs: Any) -> GraphSet:
        """From a sequence of anything that `as_graph` accepts."""
        if isinstance(graphs, GraphSet):
            return graphs
        if not isinstance(graphs, Sequence | np.ndarray) or not len(graphs):
            raise InputError(f"Expected a list of one or more graphs, but got {graphs!r:.60}.")
        members: list[Graph] = []
        for place, value in enumerate(graphs):
            try:
                members.append(_checked(as_graph(value), members[0] if members else None))
            except InputError as error:
                raise InputError(f"Graph {place}: {error}") from None
        sizes = np.array([graph.n_vertices for graph in members])
        edges, values = [], []
        for graph, start in zip(members, np.cumsum(sizes) - sizes, strict=True):
            own = graph.edges, EdgeValues(graph.edge_weights, graph.edge_labels)
            own = own if graph.directed else _both_ways(*own)
            edges.append(start + own[0])
            values.append(own[1])
        features = np.concatenate([graph.features for graph in members])
        joined = EdgeValues.joined(values, list(map(len, edges)))
        return cls.from_edges(
            np.concatenate(edges), features, sizes, True, members[0].feature_names, joined
        )

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def directed(self) -> bool:
        if (self.adjacency != self.adjacency.T).nnz:
            return True
        if self.edge_values.is_empty:
            return False
        mirrors = np.argsort(self.adjacency.indices, kind="stable")
        return bool(self.edge_values.take(mirrors).differs(self.edge_values).any())

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Any) -> Any:
        """A `Graph` for one number, and a `GraphSet` for a slice or an array."""
        if isinstance(rows, int | np.integer):
            one = self[np.array([range(len(self))[rows]])]
            graph = Graph(np.column_stack(one.adjacency.nonzero()), one.features, one.directed)
            graph.edge_weights, graph.edge_labels = one.edge_values
            graph.feature_names = self.feature_names
            return graph
        sizes = self.sizes[rows]
        vertices = joined_ranges(self.starts[rows], sizes)
        lines, moves = self.adjacency[vertices], vertices - np.arange(len(vertices))
        degrees, values = np.diff(lines.indptr), self.edge_values
        cells = lines.data, lines.indices - np.repeat(moves, degrees), lines.indptr
        if not values.is_empty:
            values = values.take(joined_ranges(self.adjacency.indptr[vertices], degrees))
        return replace(
            self,
            adjacency=scipy.sparse.csr_array(cells, shape=(len(vertices), len(vertices))),
            features=self.features[vertices],
            sizes=sizes,
            edge_values=values,
        )


def joined_ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`count` consecutive numbers from each start."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def _both_ways(edges: np.ndarray, values: EdgeValues) -> tuple[np.ndarray, EdgeValues]:
    return np.vstack([edges, edges[:, ::-1]]), EdgeValues.joined([values] * 2, [len(edges)] * 2)


def _checked(graph: Graph, first: Graph | None) -> Graph:
    if not graph.n_vertices:
        raise InputError("It has no vertices.")
    outside = graph.edges[(graph.edges < 0) | (graph.edges >= graph.n_vertices)]
    if outside.size:
        raise InputError(
            f"An edge names vertex {outside[0]}, but its vertices are 0 to {graph.n_vertices - 1}."
        )
    if first is not None and graph.features.shape[1] != first.features.shape[1]:
        raise InputError(
            f"It has {graph.features.shape[1]} features, but graph 0 has {first.features.shape[1]}."
        )
    if first is not None and graph.feature_names != first.feature_names:
        raise InputError("Its features have other names, or another order, than those of graph 0.")
    return graph


@dataclass(frozen=True)
class Vertices:
    """Some vertices of a graph, as the rows of a vertex task. The whole graph stays in view."""

    graph: GraphSet
    numbers: np.ndarray

    @classmethod
    def of(cls, graph: Any, numbers: Any = None) -> Vertices:
        """By default, every vertex. `numbers` may also be a boolean mask."""
        whole = graph if isinstance(graph, GraphSet) else GraphSet.of([graph])
        count = len(whole.features)
        chosen = np.arange(count) if numbers is None else np.asarray(numbers)
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        if (
            chosen.ndim != 1
            or chosen.dtype.kind not in "iu"
            or ((chosen < 0) | (chosen >= count)).any()
        ):
            raise InputError(f"Vertices must be given as whole numbers from 0 to {count - 1}.")
        return cls(whole, chosen)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: np.ndarray | slice) -> Vertices:
        return replace(self, numbers=self.numbers[rows])
