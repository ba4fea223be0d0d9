"""Columns that say something about a row, and are no feature: its weight, group, time, targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns import type_inference, values
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Kind
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.files import schema
from tabtree.data.files.table_file import TableFile
from tabtree.errors import InputError

TITLES = {"weight": "Weights", "group": "Groups", "order_by": "Ordered by"}
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def chosen(file: TableFile, choices: Mapping[str, Any]) -> dict[str, str]:
    """The file's name for each role that is given."""
    if sum(bool(choices[role]) for role in ("group", "order_by", "scaffold")) > 1:
        raise InputError("Give only one of --group, --order-by and --scaffold.")
    return {role: schema.choose_column(file, choices[role]) for role in TITLES if choices[role]}


def read(file: TableFile, cells: Cells, roles: Mapping[str, str]) -> dict[str, pd.Series]:
    found = {}
    for role, name in roles.items():
        if role == "group":
            found[role] = type_inference.as_categories(cells, name, file.reader)
        elif (
            own := _quantities(file, cells, name, "number" if role == "weight" else None)
        ) is None:
            raise InputError(f"--order-by needs numbers or dates, which {name!r} does not hold.")
        else:
            found[role] = own
        if n_gaps := found[role].isna().sum():
            flag = role.replace("_", "-")
            raise InputError(f"The column {name!r} of --{flag} is blank in {n_gaps} rows.")
    return found


def read_targets(
    file: TableFile, cells: Cells, names: list[str], task: TaskKind | None
) -> tuple[TaskKind, pd.DataFrame]:
    """Labels if all are 0 or 1, or yes or no; otherwise quantities. Columns go by place."""
    columns = []
    for name in names:
        words = type_inference.as_categories(cells, name, file.reader).astype(object)
        truths = words.map(lambda word: _TRUTHS.get(str(word).lower(), np.nan))
        is_words = truths.notna().equals(words.notna())
        columns.append(
            truths.astype(float) if is_words else _quantities(file, cells, name, "number")
        )
    frame = pd.concat(columns, axis=1, ignore_index=True)
    are_labels = bool((frame.isin((0, 1)) | frame.isna()).all(axis=None))
    if task == "classification" and not are_labels:
        raise InputError("Several targets that are classes must each be 0 or 1, or yes or no.")
    return "multilabel" if are_labels and task != "regression" else "multioutput", frame


def _quantities(file: TableFile, cells: Cells, name: str, kind: Kind | None) -> Any:
    """A series of floats, with dates as seconds. None if the column holds neither."""
    own, kinds = cells._replace(columns={name: cells.columns[name]}), {name: kind} if kind else {}
    arrays, found = type_inference.settle(own, file.reader, kinds, file.options.missing)
    if name not in found or found[name].kind not in ("number", "date"):
        return None
    column = pd.Series(arrays[name], cells.rows, name=name)
    read = values.as_seconds if found[name].kind == "date" else values.as_numbers
    return pd.Series(read(column), cells.rows)
