"""A user's files as examples to fit, with every inference stated."""

import dataclasses
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns import numbers, typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column, Kind
from tabtree.data.columns.names import find_any, find_column, loose
from tabtree.data.columns.type_inference import as_categories, infer_columns
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.molecules import scaffolds
from tabtree.data.examples import Examples, checked
from tabtree.data.files import libsvm, summary_rows
from tabtree.data.files.graph_tables import ID_NAMES
from tabtree.data.files.source import Source
from tabtree.data.files.table_file import TableFile, code_pages_for
from tabtree.data.files.targets import looks_like_classes, read_targets, target_kinds
from tabtree.data.files.training_data import (
    Choices,
    TrainingData,
    known_targets,
    labelled_rows,
    target_frame,
)
from tabtree.data.files.training_graphs import as_graphs, by_graph, from_tu
from tabtree.data.smiles import Molecules, find_smiles_column
from tabtree.errors import InputError, listing

_KIND_TITLES = {
    "number": "Numbers",
    "date": "Dates",
    "category": "Categories",
    "ignored": "Left out",
}
_ROLE_TITLES = {"weight": "Weights", "group": "Groups", "order_by": "Ordered by"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|row|key)$|^unnamed)|[a-z]I[dD]$")
_DENSE_SHARE = 0.1  # a libsvm file with more of its cells filled is a table like any other


def read_for_fitting(source: Source, choices: Choices) -> TrainingData:
    """Reads a table, a libsvm file or a set of graphs, and decides what each column is."""
    if source.is_tu:
        return from_tu(source, choices)
    if libsvm.is_libsvm(source.path):
        return _from_libsvm(source, choices)
    if choices.target is None:
        raise InputError("Name the column to predict with --target.")
    file = TableFile(source.path, source.options, [choices.target, *choices.more_targets])
    names = [file.column(name) for name in (choices.target, *choices.more_targets)]
    roles = _roles(file, source, choices, names)
    kinds = _chosen_kinds(file, choices, names, roles)
    cells = file.read()
    if not (source.smiles or source.edges) and (smiles := _find_smiles(cells, {*kinds, *names})):
        roles["smiles"], kinds[smiles] = smiles, "ignored"
    if choices.scaffold and "smiles" not in roles:
        raise InputError("--scaffold is for molecules. Name their column with --smiles.")
    features, columns, task, targets = _read_table(file, cells, kinds, names, choices.task)
    about = _read_roles(file, cells, roles)

    notes: dict[str, Any] = {"columns": file.names, "target": names[0], "header": file.has_header}
    notes |= {role: name for role, name in roles.items() if role not in _ROLE_TITLES}
    notes |= {"encoding": file.encoding, "targets": [columns[name].to_json() for name in names]}
    if choices.more_targets:
        notes["more_targets"] = names[1:]
    inferred = _describe_table(file, features, columns, names, roles)
    inputs: Any = features
    if smiles := roles.get("smiles"):
        molecules = Molecules.read(cells.series(smiles).tolist(), features, smiles)
        kept = molecules.readable_rows()
        inputs, targets, about = molecules[kept], targets.iloc[kept], about.iloc[kept]
        inferred["Molecules"] = f"{smiles}, as Morgan fingerprints, or for a graph model as graphs"
        if choices.scaffold:
            about = about.assign(group=scaffolds(inputs.smiles.tolist()))
            inferred["Groups"] = f"{about['group'].nunique():,} scaffolds"
    if source.edges:
        inputs, graph_numbers = as_graphs(source, cells, features, inferred, notes)
        if "graph" in roles:
            targets = by_graph(targets, graph_numbers, cells.series(roles["graph"]))
            about = by_graph(about, graph_numbers, cells.series(roles["graph"]))
    extras = [np.asarray(about[role]) if role in about else None for role in _ROLE_TITLES]
    return labelled_rows(TrainingData(inputs, targets, task, inferred, notes, *extras))


def _roles(file: TableFile, source: Source, choices: Choices, targets: list[str]) -> dict[str, Any]:
    """Returns the columns that say something about a row, such as its weight, by their roles."""
    if source.edges is None and (source.id_column or source.graph_column or source.directed):
        raise InputError("--id, --graph and --directed describe graphs, which need --edges.")
    if sum(map(bool, (choices.group, choices.order_by, choices.scaffold))) > 1:
        raise InputError("Give only one of --group, --order-by and --scaffold.")
    wanted = {role: getattr(choices, role) for role in _ROLE_TITLES}
    used = [*targets, *map(file.column, filter(None, wanted.values()))]
    if len(set(used)) < len(used):
        raise InputError(
            "A column is given twice among --target, --weight, --group and --order-by."
        )
    wanted |= {"smiles": source.smiles, "graph": source.graph_column}
    if source.edges:
        wanted["id"] = source.id_column or find_any(ID_NAMES, file.names)
    return {role: file.column(name) for role, name in wanted.items() if name}


def _find_smiles(cells: Cells, taken: set[str]) -> str | None:
    """Returns the column of molecules, by the first rows of those that have no role or kind."""
    columns = {name: column[:2000] for name, column in cells.columns.items() if name not in taken}
    head = Cells(columns, cells.rows[:2000])
    words = [n for n in columns if head.holds_text(n) and not numbers.parse_plain(head.text(n))]
    return find_smiles_column({name: head.series(name) for name in words})


def _listed(file: TableFile, wanted: Sequence[str]) -> list[str]:
    """Returns the columns of a flag, each word of which is one, or several with commas between."""
    groups = ([word] if find_column(word, file.names) else word.split(",") for word in wanted)
    return [file.column(name) for group in groups for name in group]


def _chosen_kinds(
    file: TableFile, choices: Choices, targets: list[str], roles: dict[str, str]
) -> dict[str, Kind]:
    """Returns the kinds that the user chose, and "ignored" for columns that have another role."""
    # The time may be a feature too. A group or a weight would give the rows away.
    others = [name for role, name in roles.items() if role != "order_by"]
    flags: dict[Kind, Sequence[str]]
    flags = {"category": choices.categorical, "number": choices.numeric, "ignored": choices.ignored}
    kinds: dict[str, Kind] = {}
    for kind, wanted in flags.items():
        for name in _listed(file, wanted):
            if name in targets + others or kinds.setdefault(name, kind) != kind:
                raise InputError(f"The column {name!r} is given two different roles.")
    file.require_distinct([*others, *(name for name in file.names if kinds.get(name) != "ignored")])
    return kinds | {name: "ignored" for name in others if name not in targets}


def _read_table(
    file: TableFile, cells: Cells, kinds: dict[str, Kind], names: list[str], task: TaskKind | None
) -> tuple[pd.DataFrame, dict[str, Column], TaskKind, pd.DataFrame]:
    """Returns the features, what every column is, the task, and the targets of these `names`."""
    summary_rows.refuse_labelled_total(cells)
    kinds = kinds | target_kinds(cells, names, task)
    used = cells.renamed({name: name for name in file.names if kinds.get(name) != "ignored"})
    arrays, columns = infer_columns(used, file.reader, kinds, file.options.missing, names)
    amounts = {
        name: array if isinstance(array, np.ndarray) else columns[name].numbers(array)
        for name, array in arrays.items()
        if columns[name].kind == "number"
    }
    summary_rows.refuse_summary_rows(cells, list(amounts.values()))

    undecided = (name for name in amounts if name not in kinds and name not in names)
    if counters := [name for name in undecided if _numbers_the_rows(file, name, amounts[name])]:
        warnings.warn(
            f"Left out as identifiers: {listing(map(repr, counters))}. To keep such a column, "
            "name it in --numeric.",
            stacklevel=2,
        )
    columns = {name: column for name, column in columns.items() if name not in counters}
    columns = {name: columns.get(name) or Column(name, "ignored") for name in file.names}
    inputs = [column for name, column in columns.items() if name not in names]
    kept = sorted((column.name for column in inputs if column.kind != "ignored"), key=loose)
    features = typed.typed_frame({name: arrays[name] for name in kept}, cells.rows, inputs, True)
    return features, columns, *read_targets(cells, [columns[n] for n in names], arrays, task)


def _numbers_the_rows(file: TableFile, name: str, amounts: np.ndarray) -> bool:
    is_first, is_named = name == file.names[0], bool(_ID_NAME.search(name))
    if not (is_first or is_named) or not np.array_equal(amounts, amounts.round()):
        return False
    n_distinct = len(pd.unique(amounts))
    if is_first and file.has_index and n_distinct > max(len(amounts) / 4, 9):
        return True  # pandas' index, which may be shuffled, or start again in a joined table
    counts_up = name == "x0" and amounts[0] in (0, 1) and bool((np.diff(amounts) == 1).all())
    return n_distinct == len(amounts) >= 20 and (is_named or counts_up)


def _read_roles(file: TableFile, cells: Cells, roles: dict[str, str]) -> pd.DataFrame:
    """Returns the rows' weights, groups and times, as far as they have any, under their roles."""
    about = pd.DataFrame(index=cells.rows)
    for role in (role for role in _ROLE_TITLES if role in roles):
        name = roles[role]
        if role == "group":
            about[role] = as_categories(cells, name)
        else:
            kinds: dict[str, Kind] = {name: "number"} if role == "weight" else {}
            arrays, columns = infer_columns(cells.renamed({name: name}), file.reader, kinds)
            if columns[name].kind not in ("number", "date"):
                raise InputError(
                    f"--order-by needs numbers or dates, which {name!r} does not hold."
                )
            about[role] = columns[name].numbers(pd.Series(arrays[name], cells.rows))
        if n_blank := about[role].isna().sum():
            flag = role.replace("_", "-")
            raise InputError(f"The column {name!r} of --{flag} is blank in {n_blank} rows.")
    return about


def _describe_table(
    file: TableFile,
    features: pd.DataFrame,
    columns: dict[str, Column],
    targets: list[str],
    roles: dict[str, str],
) -> dict[str, str]:
    inferred = {"Read": f"{len(features):,} rows of {len(file.names)} columns; {file.form}"}
    inferred["Target"] = listing(targets, 40)
    inferred |= {title: roles[role] for role, title in _ROLE_TITLES.items() if role in roles}
    have_roles = {*targets, *roles.values()}.difference(features.columns)
    for kind, title in _KIND_TITLES.items():
        if names := [n for n in columns if columns[n].kind == kind and n not in have_roles]:
            inferred[title] = listing(names, 40)
    return inferred


def _from_libsvm(source: Source, choices: Choices) -> TrainingData:
    if choices.target not in (None, "0", "first") or choices.names_columns:
        raise InputError("A libsvm file has its target first, and no columns to choose.")
    rows, labels, from_zero = libsvm.read_libsvm(source.path)
    task = choices.task or ("classification" if looks_like_classes(labels) else "regression")
    inferred = {"Read": f"{len(labels):,} rows of {rows.shape[1]:,} features, as a libsvm file"}
    inputs = rows.toarray() if rows.nnz > _DENSE_SHARE * np.prod(rows.shape) else rows
    notes = {"from_zero": from_zero}
    return labelled_rows(TrainingData(inputs, target_frame(labels, task), task, inferred, notes))


def read_labels(
    source: Source, choices: Choices, like: TrainingData
) -> tuple[np.ndarray, Examples]:
    """Reads the targets of a second file, as those of `like` were read.

    Returns:
        The positions of its rows that have a target, among those that are predicted; and those
        rows' targets and weights.
    """
    if source.is_tu or libsvm.is_libsvm(source.path):
        loaded = read_for_fitting(source, dataclasses.replace(choices, task=like.task))
        return np.arange(len(loaded.targets)), loaded.examples
    file = TableFile(source.path, source.options, like.notes["columns"], code_pages_for(like.notes))
    columns = [Column.from_json(fields) for fields in like.notes["targets"]]
    all_cells = file.read(keep_empty_rows=True)
    cells = all_cells.renamed({column.name: file.column(column.name) for column in columns})
    if like.task == "classification":
        name, are_text = columns[0].name, like.targets.dtype == object
        is_text = are_text and not isinstance(cells.columns[name], pd.Series)
        targets = (cells.series(name) if is_text else as_categories(cells, name)).to_frame()
    else:
        _, targets = read_targets(cells, columns, file.reader.conform(cells, columns), "regression")
    rows, known = known_targets(targets)
    weights = None
    if choices.weight:
        weight = Column(file.column(like.inferred["Weights"]), "number", converts_units=True)
        values = pd.Series(file.reader.conform(all_cells, [weight])[weight.name])
        weights = checked(Examples(rows, rows, weight.numbers(values)[rows])).weights
    return rows, Examples(None, known, weights)
