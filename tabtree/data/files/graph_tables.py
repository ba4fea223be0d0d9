"""Graphs from a table of vertices and a table of edges."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabtree._utils.limits import require_fits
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


def one_hot_features(columns: Sequence[Column], table: pd.DataFrame) -> pd.DataFrame:
    """Returns a typed frame's numbers as they are, and a column "name=value" for each category."""
    width = sum(len(column.categories) or 1 for column in columns)
    require_fits(len(table) * width, "The vertices' features", "Leave out a column with --ignore.")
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
    """Reads the table of edges, and joins the vertices by them.

    Args:
        features: The vertices' features, [vertices, features].
        vertices: The cells of the vertices' table.
        id_column: Its column by which edges name them. By default they name rows, from 0.
        graph_column: Its column that names each vertex's graph. By default there is one graph.
        source: It gives the path of the edges, and how to read them.
        directed: Whether edges go one way only.

    Returns:
        The graphs in order of first appearance, and int [vertices]: the number of each one's graph.
    """
    assert source.edges is not None
    expected = [name for pair in _END_NAMES for name in pair] + [graph_column or "source"]
    options = dataclasses.replace(
        source.options, header=None, sheet=None, skip_lines=(), missing=()
    )
    file = TableFile(source.edges, options, expected)
    file.require_distinct(file.names)
    edges = file.read(may_be_empty=True)
    owner, weight, label = (
        name and find_column(name, file.names) for name in (graph_column, "weight", "label")
    )

    rows = pd.Series(range(len(features)), features.index)
    keys = _keys(vertices.series(id_column) if id_column else rows)
    graph_numbers = np.zeros(len(keys), int)
    if graph_column:
        graph_keys = _keys(vertices.series(graph_column))
        graph_numbers, _ = pd.factorize(graph_keys)
        keys = graph_keys + ": " + keys if owner else keys  # ids may then repeat across graphs
    if not keys.is_unique:
        advice = f", or add the column {graph_column!r} to the edges" if graph_column else ""
        raise InputError(
            f"Two vertices have the id {keys[keys.duplicated()].iloc[0]!r}. Rename one{advice}."
        )
    ends = []
    for name in _end_columns(file, [owner, weight, label]):
        named = _keys(edges.series(name))
        named = _keys(edges.series(owner)) + ": " + named if owner else named
        ends.append(pd.Index(keys).get_indexer(named))
        if (lost := named[ends[-1] < 0]).size:
            raise InputError(
                f"Line {lost.index[0]} of {file.path} names the vertex {lost.iloc[0]!r}, which is "
                "not among the vertices. Name their column of ids with --id."
            )
    if (crossing := edges.rows[graph_numbers[ends[0]] != graph_numbers[ends[1]]]).size:
        raise InputError(f"Line {crossing[0]} of {file.path} joins two different graphs.")

    weights = None
    if weight:
        weights = file.reader.conform(edges, [Column(weight, "number", converts_units=True)])[
            weight
        ]
    try:
        on_edges = EdgeValues.of(len(edges.rows), weights, edges.series(label) if label else None)
    except InputError as error:
        raise InputError(f"In {file.path}: {error}") from None
    order = np.argsort(graph_numbers, kind="stable")
    pairs, sizes = np.argsort(order)[np.column_stack(ends)], np.bincount(graph_numbers)
    in_order = features.to_numpy()[order]
    return GraphSet.from_edges(pairs, in_order, sizes, directed, features, on_edges), graph_numbers


def _end_columns(file: TableFile, taken: list[str | None]) -> list[str]:
    for pair in _END_NAMES:
        ends = [find_column(name, file.names) or "" for name in pair]
        if all(ends):
            return ends
    ends = [name for name in file.names if name not in taken]
    if len(ends) != 2:
        raise InputError(f"{file.path} needs two columns, or ones named 'source' and 'target'.")
    return ends


def _keys(column: pd.Series) -> pd.Series:
    """Returns ids as text, in which 2 and 2.0 are one."""
    keys = column.astype(object).map(values.category_key, na_action="ignore")
    if keys.isna().any():
        raise InputError(f"Column {column.name!r} is blank in line {keys.isna().idxmax()}.")
    return keys.astype(str).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
