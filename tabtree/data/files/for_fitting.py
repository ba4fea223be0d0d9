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
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.molecules import fingerprints, scaffolds
from tabtree.data.examples import Examples, checked
from tabtree.data.files import libsvm, row_roles, schema
from tabtree.data.files.graph_tables import ID_NAMES, join_graphs, one_hot_features
from tabtree.data.files.source import Source
from tabtree.data.files.table_file import TableFile
from tabtree.data.files.tu_files import read_tu
from tabtree.data.graphs.sets import GraphSet, Vertices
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
    more_targets: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    order_by: str | None = None
    scaffold: bool = False

    @property
    def names_columns(self) -> bool:
        roles = self.more_targets, self.weight, self.group, self.order_by, self.scaffold
        return any((self.categorical, self.numeric, self.ignored, *roles))


@dataclass(frozen=True)
class TrainingData:
    inputs: Any
    targets: Any  # an array [rows], or a frame of several
    task: TaskKind
    inferred: dict[str, str]  # for the user to check
    notes: dict[str, Any]  # for the model file: how to read later files alike
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    order: np.ndarray | None = None
    smiles: np.ndarray | None = None  # where `inputs` are their fingerprints

    @property
    def examples(self) -> Examples:
        return Examples(self.inputs, self.targets, self.weights, self.groups, self.order)

    @property
    def summary(self) -> dict[str, str]:
        """`inferred`, and the task."""
        task: str = self.task
        if task == "classification":
            task += f", into {listing(sorted(set(self.targets.tolist()), key=str))}"
        return self.inferred | {"Task": task}


def read_for_fitting(source: Source, choices: Choices) -> TrainingData:
    if source.is_tu:
        return _from_tu(source, choices)
    if libsvm.is_libsvm(source.path):
        return _from_libsvm(source, choices)
    if choices.target is None:
        raise InputError("Name the column to predict with --target.")
    if source.edges is None and (source.id_column or source.graph_column or source.directed):
        raise InputError("--id, --graph and --directed describe graphs, which need --edges.")
    file = TableFile(source.path, source.options, [choices.target, *choices.more_targets])
    target, *more = (schema.choose_column(file, n) for n in (choices.target, *choices.more_targets))
    notes: dict[str, Any] = {"columns": file.names, "target": target, "header": file.has_header}
    roles, about_rows = _roles(file, source, choices, target), row_roles.chosen(file, vars(choices))
    others = [target, *more, *filter(None, roles.values())]
    # The time may be a feature too. A group or a weight would give the rows away.
    others += [
        name for role, name in about_rows.items() if role != "order_by" and name not in others[1:]
    ]
    if len({target, *more, *about_rows.values()}) < 1 + len(more) + len(about_rows):
        raise InputError(
            "A column is given twice among --target, --weight, --group and --order-by."
        )
    chosen = _chosen_kinds(file, choices, others)
    if "smiles" in roles:
        chosen = dict.fromkeys(file.names, "ignored")
    elif choices.scaffold:
        raise InputError("--scaffold is for molecules. Name their column with --smiles.")
    file.require_distinct([*others, *(n for n in file.names if chosen.get(n) != "ignored")])
    cells = file.read()
    chosen |= dict.fromkeys(others, "ignored")
    # Of several targets, the first is read here as any text is, and again with the others.
    first_task = "classification" if more else choices.task
    frame, task, first = schema.read_columns(file, cells, chosen, target, first_task)
    # Beside each row: its targets by their places, and what its roles hold.
    beside = pd.DataFrame({0: first}).assign(**row_roles.read(file, cells, about_rows))
    if more:
        task, several = row_roles.read_targets(file, cells, [target, *more], choices.task)
        beside, notes["more_targets"] = beside.drop(columns=0).join(several), more

    read = f"{len(frame):,} rows of {len(file.names)} columns; {file.form}"
    inferred, notes = {"Read": read, "Target": listing([target, *more], 40)}, notes | roles
    inferred |= {row_roles.TITLES[role]: name for role, name in about_rows.items()}
    inputs: Any = frame
    if column := roles.get("smiles"):
        inputs, kept = fingerprints(cells.series(column).tolist())
        beside = beside.assign(smiles=cells.series(column)).iloc[kept]
        form = "as Morgan fingerprints, or for a graph model as graphs"
        inferred["Molecules"] = f"{column}, {form}; no other column is used"
        if choices.scaffold:
            beside = beside.assign(group=scaffolds(beside["smiles"].tolist()))
            inferred["Groups"] = f"{beside['group'].nunique():,} scaffolds"
    else:
        kinds = {name: typed.kind_of(dtype) for name, dtype in frame.dtypes.items()}
        for kind, title in _TITLES.items():
            names = [n for n in file.names if kinds.get(n, "ignored") == kind and n not in others]
            inferred |= {title: listing(names, 40)} if names else {}
    if source.edges:
        inputs, beside = _graphs(source, cells, frame, beside, inferred, notes)
    about = [
        beside.pop(role).to_numpy() if role in beside else None
        for role in (*row_roles.TITLES, "smiles")
    ]
    targets = beside.set_axis([target, *more], axis=1) if more else beside[0].to_numpy()
    return _labelled(TrainingData(inputs, targets, task, inferred, notes, *about))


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
    beside: pd.DataFrame,
    inferred: dict[str, str],
    notes: dict[str, Any],
) -> tuple[Any, pd.DataFrame]:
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
        return Vertices.of(graphs), beside
    by_graph = beside.groupby(numbers)
    varies = by_graph.transform("nunique") > 1
    for role in (role for role in row_roles.TITLES if role in varies and varies[role].any()):
        raise InputError(
            f"--{role.replace('_', '-')} must be the same for all of a graph's vertices."
        )
    if (mixed := varies.any(axis=1)).any():
        raise InputError(
            f"The graph {cells.series(owner)[mixed].iloc[0]!r} has more than one target. To "
            "predict vertices, leave out --graph."
        )
    return graphs, by_graph.first()


def _from_tu(source: Source, choices: Choices) -> TrainingData:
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
    return _labelled(TrainingData(graphs, targets, task, inferred, {}))


def _from_libsvm(source: Source, choices: Choices) -> TrainingData:
    if choices.target not in (None, "0", "first") or choices.names_columns:
        raise InputError("A libsvm file has its target first, and no columns to choose.")
    rows, labels, from_zero = libsvm.read_libsvm(source.path)
    task = choices.task or ("classification" if schema.looks_like_classes(labels) else "regression")
    inferred = {"Read": f"{len(labels):,} rows of {rows.shape[1]:,} features, as a libsvm file"}
    inputs = rows.toarray() if rows.nnz > _DENSE_SHARE * np.prod(rows.shape) else rows
    return _labelled(TrainingData(inputs, labels, task, inferred, {"from_zero": from_zero}))


def _describe_edges(graphs: GraphSet) -> str:
    weights, labels = graphs.edge_values
    named = "no labels" if labels is None else f"the labels {listing(np.unique(labels).tolist())}"
    return f"{'no ' * (weights is None)}weights, and {named}"


def read_labels(
    source: Source, choices: Choices, like: TrainingData
) -> tuple[np.ndarray, Examples]:
    """Of a second file: the numbers of its labelled rows, and their targets and weights."""
    if source.is_tu or libsvm.is_libsvm(source.path):
        found = read_for_fitting(source, dataclasses.replace(choices, task=like.task))
        return np.arange(len(found.targets)), found.examples
    names = [like.notes["target"], *like.notes.get("more_targets", ())]
    file = TableFile(source.path, source.options, like.notes["columns"])
    names, cells = [schema.choose_column(file, name) for name in names], file.read()
    if len(names) > 1:
        targets = row_roles.read_targets(file, cells, names, None)[1]
    else:
        others: dict[str, Kind] = dict.fromkeys(file.names, "ignored")
        targets = schema.read_columns(file, cells, others, names[0], like.task)[2].to_numpy()
    weights = None
    if choices.weight:
        weight = {"weight": schema.choose_column(file, like.inferred["Weights"])}
        weights = row_roles.read(file, cells, weight)["weight"].to_numpy()
    known = np.flatnonzero(pd.DataFrame(targets).notna().any(axis=1))
    if not len(known):
        raise InputError(f"The target is missing in all rows of {source.path}.")
    labelled = Examples(None, targets, weights).take(known)
    return known, labelled._replace(targets=_typed(labelled.targets, like.task))


def _typed(targets: Any, task: TaskKind) -> Any:
    if targets.ndim == 2:
        return targets
    targets = pd.Series(targets).infer_objects().to_numpy()
    if task == "classification" and targets.dtype.kind == "f":
        return targets.astype(np.int64) if (targets % 1 == 0).all() else targets.astype(str)
    return targets


def _labelled(loaded: TrainingData) -> TrainingData:
    known = np.flatnonzero(pd.DataFrame(loaded.targets).notna().any(axis=1))
    if not len(known):
        raise InputError(f"The target is missing in all {len(loaded.targets)} rows.")
    inputs, targets, weights, groups, order = loaded.examples.take(known)
    targets = _typed(targets, loaded.task)
    if n_missing := len(loaded.targets) - len(known):
        warnings.warn(
            f"The target is missing in {n_missing} of {len(loaded.targets)} rows, which are "
            "neither trained on nor scored.",
            stacklevel=2,
        )
    about = checked(Examples(known, known, weights, groups, order))[2:]
    smiles = None if loaded.smiles is None else loaded.smiles[known]
    return TrainingData(inputs, targets, loaded.task, loaded.inferred, loaded.notes, *about, smiles)
