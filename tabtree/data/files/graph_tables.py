"""Graphs from a table of vertices and a table of edges."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabtree.data.columns import values
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.names import find_column
from tabtree.data.files.source import Source
from tabtree.data.files.table_file import TableFile
from tabtree.data.graphs.edge_values import EdgeValues
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError

ID_NAMES = ("id", "vertex", "node", "vertex_id", "node_id")
_END_NAMES = (("source", "target"), ("src", "dst"), ("from", "to"))
_VALUE_NAMES = ("weight", "label")


def one_hot_features(columns: Sequence[Column], table: pd.DataFrame) -> pd.DataFrame:
    """Numbers as they are, and a column "name=value" for each category."""
    features = {}
    for column in columns:
        if column.kind == "category":
            codes, _ = column.codes(table[column.name])
            for code, value in enumerate(column.categories, start=1):
                features[f"{column.name}={value}"] = codes == code
        else:
            features[column.name] = column.numbers(table[column.name])
    return pd.DataFrame(features, index=table.index, dtype=float)


def join_graphs(
    features: pd.DataFrame,
    vertices: Cells,
    id_column: str | None,
    graph_column: str | None,
    source: Source,
    directed: bool,
) -> tuple[GraphSet, np.ndarray]:
    """The graphs in order of first appearance, and for each vertex row the number of its graph.

    Without an `id_column`, edges name vertices by their row, from 0.
    """
    assert source.edges is not None
    expected = [name for pair in _END_NAMES for name in pair] + [graph_column or "source"]
    options = dataclasses.replace(
        source.options, header=None, sheet=None, skip_lines=(), missing=()
    )
    file = TableFile(source.edges, options, expected)
    file.require_distinct(file.names)
    edges = file.read(may_be_empty=True)
    own_graph = graph_column and find_column(graph_column, file.names)
    owners = vertices.series(graph_column) if graph_column else None

    rows = pd.Series(range(len(features)), features.index)
    keys = _keys(vertices.series(id_column) if id_column else rows)
    graph_numbers = np.zeros(len(keys), int) if owners is None else pd.factorize(_keys(owners))[0]
    if own_graph:  # the ids may then start again in each graph
        keys = _keys(owners) + ": " + keys
    if not keys.is_unique:
        advice = f", or add the column {graph_column!r} to the edges" * bool(graph_column)
        raise InputError(
            f"Two vertices have the id {keys[keys.duplicated()].iloc[0]!r}. Rename one{advice}."
        )
    ends = []
    for name in _end_columns(file, own_graph):
        named = _keys(edges.series(name))
        named = _keys(edges.series(own_graph)) + ": " + named if own_graph else named
        ends.append(pd.Index(keys).get_indexer(named))
        if (lost := named[ends[-1] < 0]).size:
            raise InputError(
                f"Line {lost.index[0]} of {file.path} names the vertex {lost.iloc[0]!r}, which is "
                "not among the vertices. Name their column of ids with --id."
            )
    if (crossing := edges.rows[graph_numbers[ends[0]] != graph_numbers[ends[1]]]).size:
        raise InputError(f"Line {crossing[0]} of {file.path} joins two different graphs.")

    order = np.argsort(graph_numbers, kind="stable")
    pairs, sizes = np.argsort(order)[np.column_stack(ends)], np.bincount(graph_numbers)
    own = _edge_values(file, edges)
    graphs = GraphSet.from_edges(pairs, features.to_numpy()[order], sizes, directed, features, own)
    return graphs, graph_numbers


def _edge_values(file: TableFile, edges: Cells) -> EdgeValues:
    weight, label = (find_column(name, file.names) for name in _VALUE_NAMES)
    weights = file.reader.conform(edges, [Column(weight, "number")])[weight] if weight else None
    try:
        return EdgeValues.of(len(edges.rows), weights, edges.series(label) if label else None)
    except InputError as error:
        raise InputError(f"In {file.path}: {error}") from None


def _end_columns(file: TableFile, graph_column: str | None) -> list[str]:
    for pair in _END_NAMES:
        found = [own for name in pair if (own := find_column(name, file.names))]
        if len(found) == 2:
            return found
    taken = [graph_column, *(find_column(name, file.names) for name in _VALUE_NAMES)]
    others = [name for name in file.names if name not in taken]
    if len(others) != 2:
        raise InputError(f"{file.path} needs two columns, or ones named 'source' and 'target'.")
    return others


def _keys(column: pd.Series) -> pd.Series:
    keys = column.astype(object).map(values.category_key, na_action="ignore")
    if keys.isna().any():
        raise InputError(f"Column {column.name!r} is blank in line {keys.isna().idxmax()}.")
    return keys.map(lambda key: re.sub(r"^(\d+)\.0$", r"\1", key)).astype(object)
