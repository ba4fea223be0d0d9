"""Graphs to fit, from a table of vertices beside one of edges, or from a TU set."""

from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns import typed
from tabtree.data.columns.cells import Cells
from tabtree.data.files.graph_tables import join_graphs, one_hot_features
from tabtree.data.files.source import Source
from tabtree.data.files.training_data import Choices, TrainingData, labelled_rows, target_frame
from tabtree.data.files.tu_files import read_tu
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError, listing


def as_graphs(
    source: Source,
    cells: Cells,
    features: pd.DataFrame,
    inferred: dict[str, str],
    notes: dict[str, Any],
) -> tuple[GraphSet | Vertices, np.ndarray]:
    """Returns the graphs or their vertices, and each row's graph. It adds to both dictionaries."""
    ids, owner = notes.setdefault("id", None), notes.setdefault("graph", None)
    by_name = {column.name: column for column in typed.columns_of(features)}
    columns = [by_name[name] for name in features]
    vertices = one_hot_features(columns, features)
    graphs, graph_numbers = join_graphs(vertices, cells, ids, owner, source, source.directed)
    notes |= {"directed": source.directed, "features": [column.to_json() for column in columns]}
    inferred["Graphs"] = (
        f"{len(graphs):,}, {'directed' if source.directed else 'undirected'}; edges name vertices "
        f"by {ids or 'their row, from 0'}; one prediction per {'graph' if owner else 'vertex'}"
    )
    inferred["Edges"] = _describe_edges(graphs)
    return graphs if owner else Vertices.of(graphs), graph_numbers


def by_graph(table: pd.DataFrame, graph_numbers: np.ndarray, names: pd.Series) -> pd.DataFrame:
    """Returns a row for each graph, from those of its vertices, which must agree."""
    for name, column in table.items():
        if (varies := column.groupby(graph_numbers).transform("nunique") > 1).any():
            raise InputError(
                f"The graph {names[varies].iloc[0]!r} has more than one target or value of "
                f"{name!r}. To predict vertices, leave out --graph."
            )
    return table.groupby(graph_numbers).first()


def from_tu(source: Source, choices: Choices) -> TrainingData:
    """Reads a set in the TU format, with its first graph label or attribute as the target."""
    graphs, labels, attributes = read_tu(source.path)
    if choices.names_columns or source.directed:
        raise InputError("A TU set is undirected, and has no columns to choose.")
    task = choices.task or ("regression" if labels is None else "classification")
    from_attributes = task == "regression" and attributes is not None
    targets = attributes if from_attributes else labels
    if targets is None:
        raise InputError(f"{source.path} has no NAME_graph_labels.txt.")
    inferred = {
        "Read": f"{len(graphs):,} graphs with {len(graphs.features):,} vertices, as a TU set",
        "Target": "the first graph attribute" if from_attributes else "the first graph label",
        "Features": listing(graphs.feature_names, 40) or "none",
        "Edges": _describe_edges(graphs),
    }
    return labelled_rows(TrainingData(graphs, target_frame(targets, task), task, inferred, {}))


def _describe_edges(graphs: GraphSet) -> str:
    weights, labels = graphs.edge_values
    named = "no labels" if labels is None else f"the labels {listing(np.unique(labels).tolist())}"
    return f"{'no weights' if weights is None else 'weights'}, and {named}"
