"""Encoding graphs: checking and filling their features, and keeping what is used of the edges."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from tabtree.data.encoding.layout import Arrays, Inputs, Json, Layout
from tabtree.data.encoding.scaling import MAX_SCALED_VALUE, fill_value, refuse_extremes
from tabtree.data.graphs.edge_values import MAX_EDGE_LABELS, NO_LABEL, EdgeInput, EdgeValues
from tabtree.data.graphs.indicators import in_order, key_of
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError, listing


@dataclass(frozen=True)
class GraphEncoder:
    """Encodes graphs as a `GraphSet`, or a graph's vertices as `Vertices`, with float32 features.

    They are not scaled, since a sum of features along walks has a meaning that a shift would spoil.
    Only one that varies in its low digits alone, as times do, is counted from one of its values.

    Attributes:
        per_vertex: Whether a row is a vertex, and not a graph.
        names: The features' names, or none if training gave none.
        medians: What fills each feature's missing values: [features].
        weighted: Whether the edges' weights are used.
        edge_labels: The edge labels that are used.
        origins: What is subtracted from each feature: [features]. None if it is zero for all.
    """

    kind: ClassVar[str] = "graphs"

    per_vertex: bool
    names: tuple[str, ...]
    medians: np.ndarray
    weighted: bool = False
    edge_labels: tuple[str, ...] = ()
    origins: np.ndarray | None = None

    @classmethod
    def fit(cls, inputs: Inputs, edge_inputs: Collection[EdgeInput] = ()) -> Self:
        """Fits the encoder to training graphs or vertices, and to those of `edge_inputs` there."""
        per_vertex = isinstance(inputs, Vertices)
        graphs = inputs.graph if per_vertex else GraphSet.of(inputs)
        features = graphs.features[inputs.numbers] if per_vertex else graphs.features
        origins = np.array([_origin(column) for column in features.T])
        medians = np.array([fill_value(column) for column in features.T], float)
        weights, labels = graphs.edge_values
        seen = set(labels.tolist()) if "labels" in edge_inputs and labels is not None else set()
        if len(seen) > MAX_EDGE_LABELS:
            raise InputError(
                f"The edges have {len(seen)} labels, and the limit is {MAX_EDGE_LABELS}. Merge "
                "some, or leave 'labels' out of the setting 'edge_inputs'."
            )
        kept = tuple(sorted(seen - {NO_LABEL})) if len(seen) > 1 else ()
        weighted = "weights" in edge_inputs and weights is not None
        return cls(
            per_vertex,
            graphs.feature_names,
            medians,
            weighted,
            kept,
            origins if origins.any() else None,
        )

    @property
    def layout(self) -> Layout:
        """The shape of the encoded rows."""
        return Layout(len(self.medians))

    @property
    def feature_names(self) -> list[str]:
        """The name of each vertex feature."""
        return list(self.names or (f"x{column}" for column in range(len(self.medians))))

    def rows(self, inputs: Inputs) -> GraphSet | Vertices:
        """Returns the inputs as rows. For a vertex task, a graph stands for all its vertices."""
        if self.per_vertex:
            return inputs if isinstance(inputs, Vertices) else Vertices.of(inputs)
        return GraphSet.of(inputs)

    def encode(self, inputs: Inputs) -> GraphSet | Vertices:
        """Returns the rows with training's features, in its order and with no value missing."""
        rows = self.rows(inputs)
        graphs = rows.graph if isinstance(rows, Vertices) else rows
        features = graphs.features
        if self.names and graphs.feature_names not in ((), self.names):
            features = self._by_name(graphs)
        if features.shape[1] != len(self.medians):
            raise InputError(
                f"The graphs have {features.shape[1]} features, but the model was fitted on "
                f"{len(self.medians)}."
            )
        medians = self.medians
        if self.origins is not None:
            features, medians = features - self.origins, medians - self.origins
        refuse_extremes(features, MAX_SCALED_VALUE, self.feature_names)
        features = features.astype(np.float32)
        np.copyto(features, medians.astype(np.float32), where=np.isnan(features))
        filled = replace(
            graphs,
            features=features,
            feature_names=self.names,
            edge_values=self._edge_values(graphs),
            edge_label_names=self.edge_labels,
        )
        return replace(rows, graph=filled) if isinstance(rows, Vertices) else filled

    def _by_name(self, graphs: GraphSet) -> np.ndarray:
        """Returns the features in training's order. A category may lack some of its values."""
        present, known = set(graphs.feature_names), set(self.names)
        keys = (set(map(key_of, present)) & set(map(key_of, known))) - {None}
        absent = [name for name in self.names if name not in present and key_of(name) not in keys]
        if absent:
            raise InputError(f"The graphs lack these features: {listing(map(repr, absent))}.")
        if unseen := sorted(name for name in present - known if key_of(name) in keys):
            warnings.warn(f"Training saw no vertex with {listing(unseen)}.", stacklevel=2)
        return in_order(graphs.features, graphs.feature_names, self.names)

    def _edge_values(self, graphs: GraphSet) -> EdgeValues:
        """Edges without weights weigh 1. One with a new label counts only among all edges."""
        weights, labels = graphs.edge_values
        if self.edge_labels and labels is None:
            if graphs.adjacency.nnz:
                raise InputError(
                    "The model was fitted on labelled edges, but these have no labels."
                )
            labels = np.zeros(0, str)
        if self.weighted and weights is not None:
            refuse_extremes(weights[:, None], MAX_SCALED_VALUE, ["the edges' weight"])
        return EdgeValues(weights if self.weighted else None, labels if self.edge_labels else None)

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""
        description = {"per_vertex": self.per_vertex, "names": list(self.names)}
        description |= {"weighted": self.weighted, "edge_labels": list(self.edge_labels)}
        origins = {} if self.origins is None else {"origins": self.origins}
        return description, {"medians": self.medians, **origins}

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        edges = description["weighted"], tuple(description["edge_labels"])
        vertices = description["per_vertex"], tuple(description["names"]), arrays["medians"]
        return cls(*vertices, *edges, arrays.get("origins"))


def _origin(column: np.ndarray) -> float:
    """Returns what to subtract from a feature, so that float32 keeps its values apart."""
    present = column[np.isfinite(column)].astype(np.float64)
    span = np.ptp(present) if present.size else 0
    if not span:
        return 0.0
    nearest = np.abs(present).min()
    if span < nearest / 1000:
        return float(present.min())
    if column.dtype == np.float32 or np.abs(present).max() > MAX_SCALED_VALUE:
        return 0.0
    n_values, n_kept = len(np.unique(present)), len(np.unique(present.astype(np.float32)))
    if n_kept < n_values and span < nearest / 16:
        return float(present.min())
    if n_kept < n_values / 2 and np.abs(present).max() > 2**24:
        # Most values lie close together and far from the lowest, as times do beside a 0 for "none".
        return float(np.quantile(np.unique(present), 0.5, method="lower"))
    return 0.0
