"""Graphs in the TUDataset format, from a folder or a zip."""

import contextlib
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.graphs.edge_values import EdgeValues
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError, listing

_PARTS = (
    "A",
    "graph_indicator",
    "graph_labels",
    "graph_attributes",
    "node_labels",
    "node_attributes",
    "edge_labels",
)


def read_tu(path: Path) -> tuple[GraphSet, np.ndarray | None, np.ndarray | None]:
    """The graphs, and their labels and first attributes if there are any.

    Each column of vertex labels becomes one-hot features, followed by any attributes. Edge
    attributes are unused.
    """
    edges, owners, targets, quantities, labels, attributes, edge_labels = _read_parts(path)
    if edges is None or owners is None:
        raise InputError(
            f"{path} is not a TU set: it needs NAME_A.txt and NAME_graph_indicator.txt."
        )
    if owners[0, 0] != 1 or not np.isin(np.diff(owners[:, 0]), (0, 1)).all():
        raise InputError(f"In {path}, the graph indicator must count up from 1 with no gaps.")
    sizes = np.bincount(owners[:, 0].astype(int) - 1)
    if edges.shape[1] != 2 or not np.isin(edges, np.arange(1, len(owners) + 1)).all():
        raise InputError(f"In {path}, each edge must be two vertices from 1 to {len(owners)}.")
    for rows, count, what in (
        (targets, len(sizes), "graph labels"),
        (quantities, len(sizes), "graph attributes"),
        (labels, len(owners), "node labels"),
        (attributes, len(owners), "node attributes"),
        (edge_labels, len(edges), "edge labels"),
    ):
        if rows is not None and len(rows) != count:
            raise InputError(f"{path} has {len(rows)} {what}, but needs {count}.")

    for rows, what in ((targets, "graph labels"), (edge_labels, "edge labels")):
        if rows is not None and rows.shape[1] > 1:
            message = f"{path} has {rows.shape[1]} columns of {what}. Only the first is used."
            warnings.warn(message, stacklevel=2)

    columns, names = [np.zeros((len(owners), 0), np.float32)], []
    for place, own in enumerate(() if labels is None else labels.T):
        columns.append(own[:, None] == (values := np.unique(own)))
        names += [f"label{f'_{place}' if place else ''}={value}" for value in values]
    if attributes is not None:
        columns.append(attributes.astype(np.float64))
        names += [f"attribute_{place}" for place in range(attributes.shape[1])]
    parts = edges.astype(int) - 1, np.hstack(columns), sizes, False, names
    on_edges = EdgeValues.of(len(edges), labels=None if edge_labels is None else edge_labels[:, 0])
    try:
        graphs = GraphSet.from_edges(*parts, on_edges)
    except InputError:
        graphs = GraphSet.from_edges(*parts)  # raises again unless the labels were the cause
        warnings.warn(f"{path} gives an edge two labels, so none are used.", stacklevel=2)
    targets, quantities = (None if rows is None else rows[:, 0] for rows in (targets, quantities))
    return graphs, targets, quantities


def _read_parts(path: Path) -> list[np.ndarray | None]:
    with contextlib.ExitStack() as stack:
        files: list[Any]
        if path.is_dir():
            files = [*path.glob("*.txt"), *path.glob("*/*.txt"), *path.glob("*/*/*.txt")]
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            files = [zipfile.Path(archive, name) for name in archive.namelist()]
        by_name = {file.name: file for file in files if not file.name.startswith(".")}
        sets = sorted(name.removesuffix("_A.txt") for name in by_name if name.endswith("_A.txt"))
        if len(sets) > 1:
            raise InputError(f"{path} holds several TU sets: {listing(sets)}. Give one of them.")
        return [_read(by_name.get(f"{''.join(sets)}_{part}.txt")) for part in _PARTS]


def _read(file: Any) -> np.ndarray | None:
    if file is None:
        return None
    try:
        with file.open("rb") as lines:
            return pd.read_csv(lines, header=None).apply(pd.to_numeric).to_numpy()
    except pd.errors.EmptyDataError:
        return np.zeros((0, 2)) if file.name.endswith("_A.txt") else None
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is not a table of numbers: {error}") from None
