"""The roles of a file's columns: the target, the features, and those left out."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns import numbers, type_inference, typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column, Kind
from tabtree.data.columns.names import find_column, loose
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.files import totals
from tabtree.data.files.table_file import TableFile
from tabtree.errors import InputError, listing, unknown

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|row|key)$|^unnamed)|[a-z]I[dD]$")
_MAX_COUNTED_CLASSES = 10  # whole numbers with more distinct values are a quantity


def choose_column(file: TableFile, wanted: str) -> str:
    """By name, or by position: from 0, from -1 backwards, or "first" and "last"."""
    if found := find_column(wanted, file.names):
        return found
    position = {"first": "0", "last": "-1"}.get(wanted, wanted)
    if re.fullmatch(r"-?\d+", position) and -len(file.names) <= int(position) < len(file.names):
        return file.names[int(position)]
    if file.has_header:
        raise unknown("column", wanted, file.names)
    raise InputError(
        f"{file.path} seems to have no header, so it has no column {wanted!r}. Give a position "
        f"from 0 to {len(file.names) - 1}, or 'last'; or give --header if it has one."
    )


def choose_columns(file: TableFile, wanted: Iterable[str]) -> list[str]:
    """Each of `wanted` is a column, or several with commas between them."""
    groups = ([text] if find_column(text, file.names) else text.split(",") for text in wanted)
    return [choose_column(file, name) for group in groups for name in group]


def read_columns(
    file: TableFile, cells: Cells, chosen: Mapping[str, Kind], target: str, task: TaskKind | None
) -> tuple[pd.DataFrame, TaskKind, pd.Series]:
    """The features, the task, and the targets with NaN for gaps. `chosen` overrules the kinds."""
    labels = totals.labelled_rows(cells)
    totals.refuse_last_label(cells, labels, file.path)
    is_quantity = _may_be_a_quantity(file, cells, target, task)
    kinds: dict[str, Kind] = {**chosen, target: "number" if is_quantity else "ignored"}
    used = cells._replace(
        columns={name: own for name, own in cells.columns.items() if kinds.get(name) != "ignored"}
    )
    file.reader.advice[target] = ", or give --task classification"
    arrays, found = type_inference.settle(used, file.reader, kinds, file.options.missing)
    amounts = {
        name: own if isinstance(own, np.ndarray) else found[name].numbers(own)
        for name, own in arrays.items()
        if found[name].kind == "number"
    }
    totals.refuse_sums(cells, labels, list(amounts.values()), file.path)

    if counters := [
        n for n in found if n in amounts and n not in kinds and _numbers_rows(file, n, amounts[n])
    ]:
        file.reader.warn(
            f"Left out as identifiers: {listing(map(repr, counters))}. To keep such a column, "
            "name it in --numeric."
        )
    found = {name: column for name, column in found.items() if name not in counters}
    columns = [found.get(name) or Column(name, "ignored") for name in file.names if name != target]
    kept = sorted((column.name for column in columns if column.kind != "ignored"), key=loose)
    features = typed.typed_frame({name: arrays[name] for name in kept}, cells.rows, columns, True)
    if is_quantity and (task == "regression" or not looks_like_classes(amounts[target])):
        return features, "regression", pd.Series(amounts[target], cells.rows)
    return features, "classification", type_inference.as_categories(cells, target, file.reader)


def looks_like_classes(quantities: Any) -> bool:
    distinct = pd.unique(present := quantities[~np.isnan(quantities)])
    are_whole = np.array_equal(distinct, distinct.round())
    are_few = len(distinct) <= min(_MAX_COUNTED_CLASSES, len(present) / 2)
    return len(distinct) <= 2 or (are_whole and are_few)


def _may_be_a_quantity(file: TableFile, cells: Cells, name: str, task: TaskKind | None) -> bool:
    if task is not None:
        return task == "regression"
    own = cells.columns[name]
    if not (kind := typed.kind_of(own.dtype) if isinstance(own, pd.Series) else None):
        (found,) = numbers.readings([text := cells.text(name)])
        kind = type_inference.guess_kind(text, found)
        if kind == "number" and found.is_padded and not looks_like_classes(found.values["."]):
            file.reader.warn(
                f"The target {name!r} has values that begin with 0, as codes do. It is read as a "
                "quantity. If they are classes, give --task classification."
            )
    if kind == "date":
        raise InputError(
            f"The target {name!r} holds dates. Give --task classification, or numbers."
        )
    return kind == "number"


def _numbers_rows(file: TableFile, name: str, amounts: np.ndarray) -> bool:
    is_first = name == file.names[0]
    if not (is_first or _ID_NAME.search(name)) or not np.array_equal(amounts, amounts.round()):
        return False
    if is_first and file.has_index and len(pd.unique(amounts)) > max(len(amounts) / 4, 9):
        return True  # pandas' own, which may be shuffled, or start again in a joined table
    if len(amounts) < 20 or len(pd.unique(amounts)) < len(amounts):
        return False
    counts_up = amounts[0] in (0, 1) and (np.diff(amounts) == 1).all()
    return bool(_ID_NAME.search(name)) or (counts_up and name == "x0")
