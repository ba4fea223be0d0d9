"""A user's files as examples to fit, with every inference stated."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns import typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Kind
from tabtree.data.columns.names import find_any, find_column
from tabtree.data.dataset import take_rows
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.molecules import fingerprints
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.reading import libsvm, schema
from tabtree.data.reading.graph_tables import ID_NAMES, join_graphs, one_hot_features
from tabtree.data.reading.source import Source
from tabtree.data.reading.table_file import TableFile
from tabtree.data.reading.tu_files import read_tu
from tabtree.errors import InputError, listing

_TITLES = {"number": "Numbers", "date": "Dates", "category": "Categories", "ignored": "Left out"}
_DENSE_SHARE = 0.1  # a libsvm file with more of its cells filled is a table like any other


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    target: str | None = None
    task: TaskKind | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignored: Sequence[str] = ()

    @property
    def names_columns(self) -> bool:
        return bool(self.categorical or self.numeric or self.ignored)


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
    if libsvm.is_libsvm(source.path):
        return _from_libsvm(source, choices)
    if choices.target is None:
        raise InputError("Name the column to predict with --target.")
    if source.edges is None and (source.id_column or source.graph_column or source.directed):
        raise InputError("--id, --graph and --directed describe graphs, which need --edges.")
    file = TableFile(source.path, source.options, [choices.target])
    target = schema.choose_column(file, choices.target)
    notes: dict[str, Any] = {"columns": file.names, "target": target, "header": file.has_header}
    roles = _roles(file, source, choices, target)
    others = [target, *filter(None, roles.values())]
    chosen = _chosen_kinds(file, choices, others)
    if "smiles" in roles:
        chosen = dict.fromkeys(file.names, "ignored")
    file.require_distinct([*others, *(n for n in file.names if chosen.get(n) != "ignored")])
    cells = file.read()
    chosen |= dict.fromkeys(others, "ignored")
    frame, task, targets = schema.read_columns(file, cells, chosen, target, choices.task)

    read = f"{len(frame):,} rows of {len(file.names)} columns; {file.form}"
    inferred, notes = {"Read": read, "Target": target}, notes | roles
    inputs: Any = frame
    if smiles := roles.get("smiles"):
        inputs, kept = fingerprints(cells.series(smiles).tolist())
        targets = targets.iloc[kept]
        inferred["Molecules"] = f"{smiles}, as Morgan fingerprints; no other column is used"
    else:
        kinds = {name: typed.kind_of(dtype) for name, dtype in frame.dtypes.items()}
        for kind, title in _TITLES.items():
            names = [n for n in file.names if kinds.get(n, "ignored") == kind and n not in others]
            inferred |= {title: listing(names, 40)} if names else {}
    if source.edges:
        inputs, targets = _graphs(source, cells, frame, targets, inferred, notes)
    return _labelled(Loaded(inputs, targets.to_numpy(), task, inferred, notes))


def _roles(file: TableFile, source: Source, choices: Choices, target: str) -> dict[str, Any]:
    """The column of molecules, or those that name a vertex and its graph."""
    if source.smiles:
        return {"smiles": schema.choose_column(file, source.smiles)}
    if source.edges:
        ids = source.id_column or find_any(ID_NAMES, file.names)
        given = {"id": ids, "graph": source.graph_column}
        return {role: name and schema.choose_column(file, name) for role, name in given.items()}
    found = find_column("smiles", file.names)
    named = {None, target, *schema.choose_columns(file, [*choices.ignored, *choices.categorical])}
    return {} if found in named else {"smiles": found}


def _chosen_kinds(file: TableFile, choices: Choices, others: list[str]) -> dict[str, Kind]:
    given: dict[Kind, Sequence[str]]
    given = {"category": choices.categorical, "number": choices.numeric, "ignored": choices.ignored}
    chosen: dict[str, Kind] = {}
    for kind, names in given.items():
        for name in schema.choose_columns(file, names):
            if name in others or chosen.setdefault(name, kind) != kind:
                raise InputError(f"The column {name!r} is given two different roles.")
    return chosen


def _graphs(
    source: Source,
    cells: Cells,
    frame: pd.DataFrame,
    targets: pd.Series,
    inferred: dict[str, str],
    notes: dict[str, Any],
) -> tuple[Any, pd.Series]:
    ids, owner = notes["id"], notes["graph"]
    saved = {column.name: column for column in typed.columns_of(frame)}
    columns = [saved[name] for name in frame]
    features = one_hot_features(columns, frame)
    graphs, numbers = join_graphs(features, cells, ids, owner, source, source.directed)
    notes |= {"directed": source.directed, "features": [column.to_json() for column in columns]}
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
            f"The graph {cells.series(owner)[mixed].iloc[0]!r} has more than one target. To "
            "predict vertices, leave out --graph."
        )
    return graphs, by_graph.first()


def _from_tu(source: Source, choices: Choices) -> Loaded:
    graphs, labels, quantities = read_tu(source.path)
    if choices.names_columns or source.directed:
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


def _from_libsvm(source: Source, choices: Choices) -> Loaded:
    if choices.target not in (None, "0", "first") or choices.names_columns:
        raise InputError("A libsvm file has its target first, and no columns to choose.")
    rows, labels, from_zero = libsvm.read_libsvm(source.path)
    task = choices.task or ("classification" if schema.looks_like_classes(labels) else "regression")
    inferred = {"Read": f"{len(labels):,} rows of {rows.shape[1]:,} features, as a libsvm file"}
    inputs = rows.toarray() if rows.nnz > _DENSE_SHARE * np.prod(rows.shape) else rows
    return _labelled(Loaded(inputs, labels, task, inferred, {"from_zero": from_zero}))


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
