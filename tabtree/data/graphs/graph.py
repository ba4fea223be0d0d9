"""One graph, in the forms that users give."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike

from tabtree.data.dataset import Table
from tabtree.data.encoding import molecules
from tabtree.data.graphs.edge_values import MAX_EDGE_LABELS, EdgeValues
from tabtree.data.graphs.indicators import indicators
from tabtree.errors import InputError

# With RDKit's method for each.
_ATOM_FEATURES = {
    "degree": "GetDegree",
    "hydrogens": "GetTotalNumHs",
    "charge": "GetFormalCharge",
    "aromatic": "GetIsAromatic",
    "in_ring": "IsInRing",
}
_STEREO_LABELS = ("R", "S", "E", "Z")


class Graph:
    """A graph whose vertices have features, and whose edges may have weights and labels.

    Args:
        edges: int [n_edges, 2], from source to target, with vertices counted from 0. Repeated
            edges count once, and an undirected edge may be listed in either or both directions.
        features: An array or frame [n_vertices, n_features], with NaN for missing values.
        directed: Whether an edge leads from its source only.
        n_vertices: Needed only if there are no features and the last vertices have no edge.
        edge_weights: A positive number for each row of `edges`.
        edge_labels: A category for each row of `edges`.

    Attributes:
        feature_names: The features' names, if they came with any.
        smiles: The molecule's, after `from_smiles`. Explanations are then drawn on it.

    Example:
        >>> Graph([(0, 1), (1, 2)], features=[[0.5], [1.0], [2.0]])
        <Graph: 3 vertices, 1 features, undirected>
    """

    def __init__(
        self,
        edges: ArrayLike,
        features: Table | ArrayLike | None = None,
        directed: bool = False,
        *,
        n_vertices: int | None = None,
        edge_weights: ArrayLike | None = None,
        edge_labels: ArrayLike | None = None,
    ) -> None:
        self.edges, self.directed = _edge_array(edges), bool(directed)
        self.edge_weights, self.edge_labels = EdgeValues.of(
            len(self.edges), edge_weights, edge_labels
        )
        self.feature_names = tuple(map(str, getattr(features, "columns", ())))
        self.smiles: str | None = None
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
        """The number of vertices."""
        return len(self.features)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"<Graph: {self.n_vertices} vertices, {self.features.shape[1]} features, {kind}>"

    @classmethod
    def from_adjacency(
        cls,
        adjacency: Table | ArrayLike,
        features: Table | ArrayLike | None = None,
        directed: bool | None = None,
    ) -> Graph:
        """Builds a graph from its adjacency matrix.

        Args:
            adjacency: Dense or sparse [n_vertices, n_vertices]. A non-zero (i, j) is the weight of
                an edge from i to j.
            features: An array or frame [n_vertices, n_features].
            directed: By default, the graph is directed if the matrix is not symmetric.

        Returns:
            The graph. It has no weights if all of them are 1.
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
        """Converts a networkx graph.

        Args:
            graph: Any networkx graph. The edges' attributes "weight" and "label" are read too.
            attributes: The vertices' attributes that become features: numbers, vectors of numbers,
                or text. By default all are taken, sorted by name.

        Returns:
            The graph, with its vertices numbered in the order of `graph.nodes`.
        """
        number = {vertex: place for place, vertex in enumerate(graph.nodes)}
        records = [record for _, record in graph.nodes(data=True)]
        present = {key for record in records for key in record}
        columns = [np.zeros((len(number), 0))]
        names: list[str] = []
        for key in sorted(present, key=str) if attributes is None else attributes:
            values, value_names = _attribute_columns(key, [record.get(key) for record in records])
            columns.append(values)
            names += value_names
        edges = [(number[source], number[target]) for source, target in graph.edges()]
        weights, labels = _edge_attribute(graph, "weight", 1), _edge_attribute(graph, "label", None)
        converted = cls(
            edges, np.hstack(columns), graph.is_directed(), edge_weights=weights, edge_labels=labels
        )
        converted.feature_names = tuple(names)
        return converted

    @classmethod
    def from_smiles(cls, smiles: str) -> Graph:
        """Builds the graph of a molecule.

        Args:
            smiles: The molecule's SMILES.

        Returns:
            A graph of its atoms but hydrogen, in RDKit's order. An atom has its element, degree,
            hydrogens and charge, whether it is aromatic or in a ring, and its stereo label (R, S,
            or E or Z of its double bond). An edge's label is its bond's type.
        """
        molecule = molecules.parse(smiles)
        if molecule is None:
            raise InputError(f"RDKit cannot read the molecule {smiles!r:.60}.")
        atoms, bonds = list(molecule.GetAtoms()), list(molecule.GetBonds())
        elements, names = indicators("element", [atom.GetSymbol() for atom in atoms])
        counts = [[getattr(atom, name)() for name in _ATOM_FEATURES.values()] for atom in atoms]
        stereo = np.zeros((len(atoms), len(_STEREO_LABELS)))
        for atom, label in molecules.stereo_labels(smiles).items():
            stereo[atom] = [label == known for known in _STEREO_LABELS]
        graph = cls(
            [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds],
            np.hstack([counts, stereo, elements], dtype=np.float32),
            edge_labels=[str(bond.GetBondType()).lower() for bond in bonds],
        )
        stereo_names = [f"stereo_{label}" for label in _STEREO_LABELS]
        graph.feature_names, graph.smiles = (*_ATOM_FEATURES, *stereo_names, *names), smiles
        return graph

    @classmethod
    def from_edge_index(cls, data: Any) -> Graph:
        """Converts a graph in the form of PyTorch Geometric's `Data`.

        Args:
            data: An object with `edge_index` [2, n_edges] and `x` [n_vertices, n_features]. It may
                have `edge_weight`, and `edge_type` or a one-hot `edge_attr`.

        Returns:
            The graph. It is directed unless every edge is listed both ways, with the same values.
        """
        graph = cls(
            np.asarray(data.edge_index).T,
            getattr(data, "x", None),
            directed=True,
            n_vertices=getattr(data, "num_nodes", None),
            edge_weights=getattr(data, "edge_weight", None),
            edge_labels=_edge_labels(data),
        )
        codes = [
            np.unique(values, return_inverse=True)[1]
            for values in (graph.edge_weights, graph.edge_labels)
            if values is not None
        ]
        there, back = (np.column_stack([e, *codes]) for e in (graph.edges, graph.edges[:, ::-1]))
        graph.directed = not np.array_equal(np.unique(there, axis=0), np.unique(back, axis=0))
        return graph


def _attribute_columns(key: object, cells: list[Any]) -> tuple[np.ndarray, list[str]]:
    """Returns one attribute of networkx's vertices as features, and their names."""
    present = [cell for cell in cells if cell is not None]
    width = np.size(present[0]) if present else 1
    try:
        rows = [np.full(width, np.nan) if cell is None else np.ravel(cell) for cell in cells]
        values = np.array(rows, np.float64).reshape(len(cells), width)
    except (TypeError, ValueError):
        if not all(isinstance(cell, str) or pd.isna(cell) is True for cell in present):
            raise InputError(
                f"The vertex attribute {key!r} is neither numbers of one length nor text. "
                "Encode it, or choose others with Graph.from_networkx(graph, attributes=…)."
            ) from None
        return indicators(str(key), [cell if isinstance(cell, str) else None for cell in cells])
    return values, [str(key)] if width == 1 else [f"{key}[{place}]" for place in range(width)]


def _edge_attribute(graph: Any, key: str, default: object) -> list[Any] | None:
    """Returns one attribute of networkx's edges, or None if no edge has it."""
    records = [record for *_, record in graph.edges(data=True)]
    if not any(key in record for record in records):
        return None
    return [record.get(key, default) for record in records]


def _edge_labels(data: Any) -> Any:
    labels, attributes = getattr(data, "edge_type", None), getattr(data, "edge_attr", None)
    attributes = np.asarray([] if attributes is None else attributes)
    if not attributes.size:
        return labels
    is_narrow = attributes.ndim == 2 and 1 < attributes.shape[1] <= MAX_EDGE_LABELS
    is_one_hot = is_narrow and np.isin(attributes, (0, 1)).all() and (attributes.sum(1) == 1).all()
    has_repeats = np.unique(np.asarray(data.edge_index), axis=1).shape[1] < len(attributes)
    if labels is None and is_one_hot and not has_repeats:
        return attributes.argmax(axis=1)
    warnings.warn(
        "The graphs' `edge_attr` is not used. Give a positive number for each edge as "
        "`edge_weight`, or a category as `edge_type`.",
        stacklevel=2,
    )
    return labels


def vertex_places(graph: Any, vertices: Any) -> Any:
    """Returns the positions of some vertices of a networkx graph, in the order of its `nodes`.

    Whole numbers are positions already, and are refused if the graph's own numbers differ. Anything
    else is the vertices' names. For any other kind of graph, `vertices` is returned as it is.
    """
    if vertices is None or not hasattr(graph, "nodes") or not hasattr(graph, "is_directed"):
        return vertices
    places, chosen = {name: place for place, name in enumerate(graph.nodes)}, list(vertices)
    if not all(isinstance(vertex, numbers.Number | np.bool_) for vertex in chosen):
        if absent := [vertex for vertex in chosen if vertex not in places]:
            raise InputError(f"The graph has no vertex {absent[0]!r}.")
        return [places[vertex] for vertex in chosen]
    is_mask = np.asarray(chosen).dtype == bool
    if not is_mask and any(places.get(vertex, vertex) != vertex for vertex in chosen):
        raise InputError(
            "The vertices could be this networkx graph's own numbers, or positions in graph.nodes, "
            "which differ. Give Graph.from_networkx(graph) and positions: for its own numbers, "
            "those are [list(graph).index(v) for v in vertices]."
        )
    return chosen


def as_graph(value: Any) -> Graph:
    """Converts a networkx graph, a sparse adjacency matrix or an object with `edge_index`."""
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
