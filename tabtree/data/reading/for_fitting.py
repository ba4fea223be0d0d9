"""A user's files as examples to fit, with every inference stated."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.dataset import take_rows
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.molecules import fingerprints
from tabtree.data.encoding.tables import Column, infer_columns
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.reading import schema
from tabtree.data.reading.graph_tables import ID_NAMES, join_graphs, one_hot_features
from tabtree.data.reading.header import find_any, find_column, loose
from tabtree.data.reading.source import Source
from tabtree.data.reading.table_file import TableFile
from tabtree.data.reading.tu_files import read_tu
from tabtree.errors import InputError, listing


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    target: str | None = None
    task: TaskKind | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignored: Sequence[str] = ()


@dataclass(frozen=True)
class Loaded:
    inputs: Any
    targets: np.ndarray
    task: TaskKind
    inferred: dict[str, str]  # for the user to check
    notes: dict[str, Any]  # for the model file: how to read later files alike

    @property
    def summary(self) -> dict[str, str]:
        """`inferred`, and the task."""
        task: str = self.task
        if task == "classification":
            task += f", into {listing(sorted(set(self.targets.tolist()), key=str))}"
        return self.inferred | {"Task": task}


def read_for_fitting(source: Source, choices: Choices) -> Loaded:
    if source.is_tu:
        return _from_tu(source, choices)
    if choices.target is None:
        raise InputError("Name the column to predict with --target.")
    if source.edges is None and (source.id_column or source.graph_column or source.directed):
        raise InputError("--id, --graph and --directed describe graphs, which need --edges.")
    file = TableFile(source.path, source.options, [choices.target])
    target = schema.choose_column(file, choices.target)
    table = file.read()
    task, targets = schema.infer_target(file, table[target], choices.task)
    inferred = {"Read": f"{len(table):,} rows of {len(file.names)} columns; {file.describe()}"}
    inferred["Target"] = target
    notes: dict[str, Any] = {"columns": file.names, "target": target, "header": file.has_header}

    smiles = source.smiles and schema.choose_column(file, source.smiles)
    if not (smiles or source.edges):
        found = find_column("smiles", file.names)
        named = set(schema.choose_columns(file, [*choices.ignored, *choices.categorical]))
        smiles = None if found in named | {target} else found
    inputs: Any
    if smiles:
        inputs, kept = fingerprints(table[smiles].tolist())
        targets, notes["smiles"] = targets.iloc[kept], smiles
        inferred["Molecules"] = f"{smiles}, as Morgan fingerprints; no other column is used"
    elif source.edges is None:
        inputs, _ = _features(file, table, choices, [target], inferred)
    else:
        inputs, targets = _graphs(source, file, table, choices, targets, inferred, notes)
    return _labelled(Loaded(inputs, targets.to_numpy(), task, inferred, notes))


def _features(
    file: TableFile,
    table: pd.DataFrame,
    choices: Choices,
    others: list[str | None],
    inferred: dict[str, str],
) -> tuple[pd.DataFrame, list[Column]]:
    chosen: dict[str, str] = {}
    for kind, names in (
        ("category", choices.categorical),
        ("number", choices.numeric),
        ("ignored", choices.ignored),
    ):
        for name in schema.choose_columns(file, names):
            if name in others or chosen.setdefault(name, kind) != kind:
                raise InputError(f"The column {name!r} is given two different roles.")
    unused = [*others, *(name for name in chosen if chosen[name] == "ignored")]
    # In order of their names, so that the order of the file's columns changes nothing.
    used = sorted((name for name in file.names if name not in unused), key=loose)
    frame = schema.infer_features(file, table[used], {n: chosen[n] for n in used if n in chosen})
    advice = "To keep such a column, name it in --categorical."
    columns = [column for column in infer_columns(frame, advice) if column.kind != "ignored"]

    kinds = {column.name: column.kind for column in columns}
    titles = {"number": "Numbers", "date": "Dates", "category": "Categories", None: "Left out"}
    for wanted, title in titles.items():
        if names := [n for n in file.names if kinds.get(n) == wanted and n not in others]:
            inferred[title] = listing(names, 40)
    return frame[list(kinds)], columns


def _graphs(
    source: Source,
    file: TableFile,
    table: pd.DataFrame,
    choices: Choices,
    targets: pd.Series,
    inferred: dict[str, str],
    notes: dict[str, Any],
) -> tuple[Any, pd.Series]:
    assert source.edges is not None
    usual = find_any(ID_NAMES, file.names)
    ids = schema.choose_column(file, source.id_column) if source.id_column else usual
    owner = source.graph_column and schema.choose_column(file, source.graph_column)
    frame, columns = _features(file, table, choices, [notes["target"], ids, owner], inferred)
    graphs, numbers = join_graphs(
        one_hot_features(columns, frame),
        table.get(ids),
        table.get(owner),
        source.edges,
        source.options,
        source.directed,
    )
    features = [dataclasses.asdict(column) for column in columns]
    notes |= {"id": ids, "graph": owner, "directed": source.directed, "features": features}
    inferred["Graphs"] = (
        f"{len(graphs):,}, {'directed' if source.directed else 'undirected'}; edges name vertices "
        f"by {ids or 'their row, from 0'}; one prediction per {'graph' if owner else 'vertex'}"
    )
    inferred["Edges"] = _describe_edges(graphs)
    if not owner:
        return Vertices.of(graphs), targets
    by_graph = targets.groupby(numbers)
    if (mixed := by_graph.transform("nunique") > 1).any():
        raise InputError(
            f"The graph {table[owner][mixed].iloc[0]!r} has more than one target. To predict "
            "vertices, leave out --graph."
        )
    return graphs, by_graph.first()


def _from_tu(source: Source, choices: Choices) -> Loaded:
    graphs, labels, quantities = read_tu(source.path)
    if choices.categorical or choices.numeric or choices.ignored or source.directed:
        raise InputError("A TU set is undirected, and has no columns to choose.")
    task = choices.task or ("regression" if labels is None else "classification")
    from_attributes = task == "regression" and quantities is not None
    targets = quantities if from_attributes else labels
    if targets is None:
        raise InputError(f"{source.path} has no NAME_graph_labels.txt.")
    inferred = {
        "Read": f"{len(graphs):,} graphs with {len(graphs.features):,} vertices, as a TU set",
        "Target": "the first graph attribute" if from_attributes else "the graph labels",
        "Features": listing(graphs.feature_names, 40) or "none",
        "Edges": _describe_edges(graphs),
    }
    return _labelled(Loaded(graphs, targets, task, inferred, {}))


def _describe_edges(graphs: GraphSet) -> str:
    weights, labels = graphs.edge_values
    named = "no labels" if labels is None else f"the labels {listing(np.unique(labels).tolist())}"
    return f"{'no ' * (weights is None)}weights, and {named}"


def _labelled(loaded: Loaded) -> Loaded:
    known = np.flatnonzero(pd.notna(loaded.targets))
    if not len(known):
        raise InputError(f"The target is missing in all {len(loaded.targets)} rows.")
    targets = pd.Series(loaded.targets[known]).infer_objects().to_numpy()
    if loaded.task == "classification" and targets.dtype.kind == "f":
        targets = targets.astype(np.int64) if (targets % 1 == 0).all() else targets.astype(str)
    if n_missing := len(loaded.targets) - len(known):
        warnings.warn(
            f"The target is missing in {n_missing} of {len(loaded.targets)} rows, which are "
            "neither trained on nor scored.",
            stacklevel=2,
        )
    return dataclasses.replace(loaded, inputs=take_rows(loaded.inputs, known), targets=targets)
