"""Graphs in the TUDataset format, from a folder or a zip."""

import contextlib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.graphs.edge_values import EdgeValues
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError, listing

_OPTIONAL_PARTS = ("graph_labels", "graph_attributes", "node_labels", "node_attributes")
_PARTS = ("A", "graph_indicator", *_OPTIONAL_PARTS, "edge_labels")


def read_tu(path: Path) -> tuple[GraphSet, np.ndarray | None, np.ndarray | None]:
    """Reads a set of undirected graphs.

    Each column of vertex labels becomes one-hot features, which any attributes follow. Of edge
    labels the first column is used, and edge attributes are not.

    Returns:
        The graphs; and their first labels and first attributes, each [graphs] or None.
    """
    parts = _read_parts(path)
    if not {"A", "graph_indicator"} <= parts.keys():
        raise InputError(
            f"{path} is not a TU set: it needs NAME_A.txt and NAME_graph_indicator.txt."
        )
    edges, owners = parts["A"], parts["graph_indicator"][:, 0]
    if owners[0] != 1 or not np.isin(np.diff(owners), (0, 1)).all():
        raise InputError(f"In {path}, the graph indicator must count up from 1 with no gaps.")
    sizes = np.bincount(owners.astype(int) - 1)
    if edges.shape[1] != 2 or not np.isin(edges, np.arange(1, len(owners) + 1)).all():
        raise InputError(f"In {path}, each edge must be two vertices from 1 to {len(owners)}.")
    counts = {"graph": len(sizes), "node": len(owners), "edge": len(edges)}
    for part in (part for part in _PARTS[2:] if part in parts):
        item, what = part.split("_")
        if len(parts[part]) != counts[item]:
            raise InputError(
                f"{path} has {len(parts[part])} {item} {what}, but needs {counts[item]}."
            )

    no_columns = np.zeros((len(owners), 0), np.float32)
    columns, names = [no_columns], []
    for position, labels in enumerate(parts.get("node_labels", no_columns).T):
        distinct = np.unique(labels)
        columns.append(labels[:, None] == distinct)
        names += [f"label{f'_{position}' if position else ''}={value}" for value in distinct]
    if "node_attributes" in parts:
        columns.append(parts["node_attributes"].astype(np.float64))
        names += [f"attribute_{position}" for position in range(columns[-1].shape[1])]
    edge_labels = parts["edge_labels"][:, 0] if "edge_labels" in parts else None
    on_edges = EdgeValues.of(len(edges), labels=edge_labels)
    try:
        graphs = GraphSet.from_edges(
            edges.astype(int) - 1, np.hstack(columns), sizes, False, names, on_edges
        )
    except InputError as error:
        advice = "Without NAME_edge_labels.txt, no labels are used."
        raise InputError(f"{path}: {error} {advice}") from None
    labels, attributes = (parts[p][:, 0] if p in parts else None for p in _OPTIONAL_PARTS[:2])
    return graphs, labels, attributes


def _read_parts(path: Path) -> dict[str, np.ndarray]:
    """Returns the numbers [lines, columns] of each part that the set has."""
    with contextlib.ExitStack() as stack:
        files: list[Path] | list[zipfile.Path]
        if path.is_dir():
            files = [*path.glob("*.txt"), *path.glob("*/*.txt"), *path.glob("*/*/*.txt")]
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            files = [zipfile.Path(archive, name) for name in archive.namelist()]
        by_name = {file.name: file for file in files if not file.name.startswith(".")}
        sets = sorted(name.removesuffix("_A.txt") for name in by_name if name.endswith("_A.txt"))
        if len(sets) > 1:
            raise InputError(f"{path} holds several TU sets: {listing(sets)}. Give one of them.")
        parts = {"A": np.zeros((0, 2))} if sets else {}
        for part in _PARTS:
            if file := by_name.get(f"{''.join(sets)}_{part}.txt"):
                try:
                    with file.open("rb") as lines, contextlib.suppress(pd.errors.EmptyDataError):
                        parts[part] = (
                            pd.read_csv(lines, header=None).apply(pd.to_numeric).to_numpy()
                        )
                except (ValueError, zipfile.BadZipFile) as error:
                    raise InputError(f"{file} is not a table of numbers: {error}") from None
        return parts
