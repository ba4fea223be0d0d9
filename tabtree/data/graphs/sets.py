"""The rows of graph tasks: many graphs as one flat set, or some vertices of one graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from tabtree.data.graphs.edge_values import EdgeValues, in_matrix_order
from tabtree.data.graphs.graph import Graph, as_graph, vertex_places
from tabtree.data.graphs.indicators import in_order, key_of, require_few
from tabtree.errors import InputError

MAX_VERTICES = 50_000_000  # of one graph
_PLAIN_EDGES = EdgeValues()


@dataclass(frozen=True)
class GraphSet:
    """Many graphs as one block-diagonal graph. A row is a graph.

    Attributes:
        adjacency: bool [vertices, vertices], where (i, j) is an edge from i to j.
        features: [vertices, features].
        sizes: Each graph's number of vertices, which are consecutive: int [graphs].
        feature_names: The features' names, if they have any.
        edge_values: The edges' weights and labels, in the order in which `adjacency` stores them.
        edge_label_names: Once the set is encoded, the labels that training saw.
    """

    adjacency: scipy.sparse.csr_array
    features: np.ndarray
    sizes: np.ndarray
    feature_names: tuple[str, ...] = ()
    edge_values: EdgeValues = _PLAIN_EDGES
    edge_label_names: tuple[str, ...] = ()

    @classmethod
    def from_edges(
        cls,
        edges: np.ndarray,
        features: np.ndarray,
        sizes: ArrayLike,
        directed: bool = False,
        feature_names: Iterable[str] = (),
        edge_values: EdgeValues = _PLAIN_EDGES,
    ) -> GraphSet:
        """Builds a set from the edges and features of all its graphs together.

        Args:
            edges: int [edges, 2], which number the vertices across the whole set.
            features: [vertices, features].
            sizes: Each graph's number of vertices: int [graphs].
            directed: If not, each edge also counts in the other direction.
            feature_names: The features' names.
            edge_values: A weight or label for each of `edges`.
        """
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
        """Checks and joins a sequence of anything that `as_graph` accepts."""
        if isinstance(graphs, GraphSet):
            return graphs
        members: list[Graph] = []
        for place, value in enumerate(_as_list(graphs)):
            try:
                members.append(_checked(as_graph(value), members[0] if members else None))
            except InputError as error:
                raise InputError(f"Graph {place}: {error}") from None
        sizes = np.array([graph.n_vertices for graph in members])
        edges, values = [], []
        for graph, start in zip(members, np.cumsum(sizes) - sizes, strict=True):
            pairs, pair_values = graph.edges, EdgeValues(graph.edge_weights, graph.edge_labels)
            if not graph.directed:
                pairs, pair_values = _both_ways(pairs, pair_values)
            edges.append(start + pairs)
            values.append(pair_values)
        features, names = _joined_features(members)
        joined = EdgeValues.joined(values, list(map(len, edges)))
        return cls.from_edges(np.concatenate(edges), features, sizes, True, names, joined)

    @property
    def starts(self) -> np.ndarray:
        """The number of each graph's first vertex: int [graphs]."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def directed(self) -> bool:
        """Whether some edge has no reverse with the same weight and label."""
        if (self.adjacency != self.adjacency.T).nnz:
            return True
        if self.edge_values.is_empty:
            return False
        mirrors = np.argsort(self.adjacency.indices, kind="stable")
        return bool(self.edge_values.take(mirrors).differs(self.edge_values).any())

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Any) -> Any:
        """Returns a `Graph` for one number, and a `GraphSet` for a slice or an array."""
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
    """Returns `count` consecutive numbers from each start, one range after another."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def _both_ways(edges: np.ndarray, values: EdgeValues) -> tuple[np.ndarray, EdgeValues]:
    return np.vstack([edges, edges[:, ::-1]]), EdgeValues.joined([values] * 2, [len(edges)] * 2)


def _as_list(graphs: Any) -> list[Any]:
    """Takes a list, an array, a Series, or a data set or batch of PyTorch Geometric's."""
    graphs = graphs.to_data_list() if hasattr(graphs, "to_data_list") else graphs
    is_other = isinstance(graphs, str | Mapping) or scipy.sparse.issparse(graphs)
    is_other = is_other or hasattr(type(graphs), "is_directed") or hasattr(graphs, "columns")
    is_many = isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__")
    members = list(graphs) if is_many and not is_other else []
    if not members:
        raise InputError(f"Expected a list of one or more graphs, but got {graphs!r:.60}.")
    return members


def _joined_features(members: list[Graph]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns all the features and their names. Graphs may differ in their categories."""
    namings = {graph.feature_names for graph in members}
    if len(namings) == 1:
        return np.concatenate([graph.features for graph in members]), namings.pop()
    categories = sorted({name for naming in namings for name in naming if key_of(name)})
    require_few(categories)
    names = *_numeric_names(members[0]), *categories
    return np.concatenate([in_order(g.features, g.feature_names, names) for g in members]), names


def _numeric_names(graph: Graph) -> list[str]:
    return [name for name in graph.feature_names if not key_of(name)]


def _checked(graph: Graph, first: Graph | None) -> Graph:
    if not graph.n_vertices:
        raise InputError("It has no vertices.")
    if graph.n_vertices > MAX_VERTICES:
        raise InputError(
            f"It has {graph.n_vertices:,} vertices, and the limit is {MAX_VERTICES:,}. Edges name "
            "vertices by their places, from 0; np.unique(edges, return_inverse=True) renumbers ids."
        )
    outside = graph.edges[(graph.edges < 0) | (graph.edges >= graph.n_vertices)]
    if outside.size:
        raise InputError(
            f"An edge names vertex {outside[0]}, but its vertices are 0 to {graph.n_vertices - 1}."
        )
    if first is None:
        return graph
    if (
        graph.feature_names
        and first.feature_names
        and _numeric_names(graph) == _numeric_names(first)
    ):
        return graph
    if graph.features.shape[1] != first.features.shape[1]:
        raise InputError(
            f"It has {graph.features.shape[1]} features, but graph 0 has {first.features.shape[1]}."
        )
    if graph.feature_names != first.feature_names:
        raise InputError("Its features have other names, or another order, than those of graph 0.")
    return graph


@dataclass(frozen=True)
class Vertices:
    """Some vertices of a graph, as the rows of a vertex task. The whole graph stays in view.

    Attributes:
        graph: The graph, as a set.
        numbers: The vertices that are the rows: int [rows].
    """

    graph: GraphSet
    numbers: np.ndarray

    @classmethod
    def of(cls, graph: Any, numbers: Any = None) -> Vertices:
        """Chooses vertices of a graph by their numbers or by a boolean mask, by default all."""
        graph_set = graph if isinstance(graph, GraphSet) else GraphSet.of([graph])
        count = len(graph_set.features)
        chosen = np.arange(count) if numbers is None else np.asarray(vertex_places(graph, numbers))
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        if (
            chosen.ndim != 1
            or chosen.dtype.kind not in "iu"
            or ((chosen < 0) | (chosen >= count)).any()
        ):
            raise InputError(f"Vertices must be given as whole numbers from 0 to {count - 1}.")
        return cls(graph_set, chosen)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: np.ndarray | slice) -> Vertices:
        return replace(self, numbers=self.numbers[rows])


def joined_rows(parts: Sequence[GraphSet | Vertices]) -> GraphSet | Vertices:
    """Returns the rows of several parts as one. All are of one kind, and from one encoder."""
    of_vertices = [part for part in parts if isinstance(part, Vertices)]
    sets = [part.graph if isinstance(part, Vertices) else part for part in parts]
    if not of_vertices:
        return _joined_sets(sets)
    if all(_are_same(sets[0], other) for other in sets[1:]):
        return Vertices(sets[0], np.concatenate([part.numbers for part in of_vertices]))
    starts = np.cumsum([0, *(len(graphs.features) for graphs in sets[:-1])])
    numbers = [start + part.numbers for start, part in zip(starts, of_vertices, strict=True)]
    return Vertices(_joined_sets(sets), np.concatenate(numbers))


def _are_same(first: GraphSet, second: GraphSet) -> bool:
    """Tells whether two encoded sets come from one, whose adjacency they then share."""
    if first.adjacency is not second.adjacency:
        return False
    return np.array_equal(first.features, second.features) and not np.any(
        first.edge_values.differs(second.edge_values)
    )


def _joined_sets(sets: Sequence[GraphSet]) -> GraphSet:
    """Returns the sets' graphs in turn. The edges keep their order, which their values follow."""
    if len(sets) == 1:
        return sets[0]
    matrices, sizes = [graphs.adjacency for graphs in sets], [graphs.sizes for graphs in sets]
    starts = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
    indices = np.concatenate(
        [m.indices + start for m, start in zip(matrices, starts[:-1], strict=True)]
    )
    degrees = np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)])
    cells = np.ones(len(indices), bool), indices, np.cumsum(degrees)
    edge_values = [graphs.edge_values for graphs in sets]
    return replace(
        sets[0],
        adjacency=scipy.sparse.csr_array(cells, shape=(starts[-1], starts[-1])),
        features=np.concatenate([graphs.features for graphs in sets]),
        sizes=np.concatenate(sizes),
        edge_values=EdgeValues.joined(edge_values, [matrix.nnz for matrix in matrices]),
    )
