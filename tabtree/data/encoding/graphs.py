"""Encoding graphs: checking their features, filling the gaps, and keeping what is used of edges."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from tabtree.data.encoding.layout import Arrays, Json, Layout
from tabtree.data.encoding.scaling import LARGEST_SCALED_VALUE, refuse_extremes
from tabtree.data.graphs.edge_values import NO_LABEL, EdgeInput, EdgeValues
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError, listing

MAX_EDGE_LABELS = 16  # each one multiplies the candidate splits


@dataclass(frozen=True)
class GraphEncoder:
    """Gives a `GraphSet` or `Vertices` with float32 features.

    They are not scaled, since a sum of features along walks has a meaning that a shift would spoil.
    """

    kind: ClassVar[str] = "graphs"

    per_vertex: bool
    names: tuple[str, ...]  # empty if training gave none
    medians: np.ndarray
    weighted: bool = False
    edge_labels: tuple[str, ...] = ()

    @classmethod
    def fit(cls, inputs: Any, edge_inputs: Collection[EdgeInput] = ()) -> Self:
        per_vertex = isinstance(inputs, Vertices)
        graphs = inputs.graph if per_vertex else GraphSet.of(inputs)
        features = graphs.features[inputs.numbers] if per_vertex else graphs.features
        present = (column[np.isfinite(column)] for column in features.T)
        medians = np.array([np.median(column) if column.size else 0 for column in present], float)
        weights, labels = graphs.edge_values
        seen = set(labels.tolist()) if "labels" in edge_inputs and labels is not None else set()
        if len(seen) > MAX_EDGE_LABELS:
            raise InputError(
                f"The edges have {len(seen)} labels, and the limit is {MAX_EDGE_LABELS}. Merge "
                "some, or leave 'labels' out of the setting 'edge_inputs'."
            )
        kept = tuple(sorted(seen - {NO_LABEL})) if len(seen) > 1 else ()
        weighted = "weights" in edge_inputs and weights is not None
        return cls(per_vertex, graphs.feature_names, medians, weighted, kept)

    @property
    def layout(self) -> Layout:
        return Layout(len(self.medians))

    @property
    def feature_names(self) -> list[str]:
        return list(self.names or (f"x{column}" for column in range(len(self.medians))))

    def rows(self, inputs: Any) -> GraphSet | Vertices:
        """The inputs as rows. For a vertex task, a graph stands for all its vertices."""
        if self.per_vertex:
            return inputs if isinstance(inputs, Vertices) else Vertices.of(inputs)
        return GraphSet.of(inputs)

    def encode(self, inputs: Any) -> GraphSet | Vertices:
        rows = self.rows(inputs)
        graphs = rows.graph if isinstance(rows, Vertices) else rows
        features = graphs.features
        if self.names and graphs.feature_names not in ((), self.names):
            if absent := [name for name in self.names if name not in graphs.feature_names]:
                raise InputError(f"The graphs lack these features: {listing(map(repr, absent))}.")
            features = features[:, [graphs.feature_names.index(name) for name in self.names]]
        if features.shape[1] != len(self.medians):
            raise InputError(
                f"The graphs have {features.shape[1]} features, but the model was fitted on "
                f"{len(self.medians)}."
            )
        refuse_extremes(features, LARGEST_SCALED_VALUE, self.feature_names)
        features = features.astype(np.float32)
        np.copyto(features, self.medians.astype(np.float32), where=np.isnan(features))
        filled = replace(
            graphs,
            features=features,
            feature_names=self.names,
            edge_values=self._edge_values(graphs),
            edge_label_names=self.edge_labels,
        )
        return replace(rows, graph=filled) if isinstance(rows, Vertices) else filled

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
            refuse_extremes(weights[:, None], LARGEST_SCALED_VALUE, ["the edges' weight"])
        return EdgeValues(weights if self.weighted else None, labels if self.edge_labels else None)

    def state(self) -> tuple[Json, Arrays]:
        description = {"per_vertex": self.per_vertex, "names": list(self.names)}
        description |= {"weighted": self.weighted, "edge_labels": list(self.edge_labels)}
        return description, {"medians": self.medians}

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        edges = description["weighted"], tuple(description["edge_labels"])
        return cls(
            description["per_vertex"], tuple(description["names"]), arrays["medians"], *edges
        )
