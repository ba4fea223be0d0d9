"""A frame whose text has been read. Its dtypes hold the kinds, and its `attrs` all else.

Both survive the taking of rows, so what was decided from all rows holds for every split.
"""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype

from tabtree.data.columns import values
from tabtree.data.columns.column import Column, Kind

Dtype: TypeAlias = np.dtype | ExtensionDtype
# In a column with more categories than this, one that a single row holds counts as unknown.
MANY_CATEGORIES = 1000
_KEY = "tabtree"


def typed_frame(
    arrays: Mapping[str, np.ndarray | pd.Series],
    rows: pd.Index,
    columns: Iterable[Column] = (),
    from_file: bool = False,
) -> pd.DataFrame:
    """Returns a frame that is marked as read.

    Args:
        arrays: The values of each column, by name.
        rows: The frame's index.
        columns: What was decided about them. For a file, these are all but its target, in its
            order and with those that were left out.
        from_file: Whether the table is a file's.
    """
    plain = {name: getattr(column, "array", column) for name, column in arrays.items()}
    frame = pd.DataFrame(plain, rows, copy=len(plain) > 100)  # a copy joins them in a few blocks
    # As text, which pandas' many copies of `attrs` need not walk through.
    noted = {"columns": [column.to_json() for column in columns], "from_file": from_file}
    frame.attrs[_KEY] = json.dumps(noted)
    return frame


def is_typed(frame: pd.DataFrame) -> bool:
    """Returns whether a frame's text has been read."""
    return _KEY in frame.attrs


def is_from_file(frame: pd.DataFrame) -> bool:
    """Returns whether a frame has the columns that a file's reader gave it, and no others."""
    if not (is_typed(frame) and json.loads(frame.attrs[_KEY])["from_file"]):
        return False
    return {c.name for c in _noted(frame).values() if c.kind != "ignored"} == set(frame)


def _noted(frame: pd.DataFrame) -> dict[str, Column]:
    noted = json.loads(frame.attrs[_KEY])["columns"] if is_typed(frame) else []
    return {fields["name"]: Column.from_json(fields) for fields in noted}


def kind_of(dtype: Dtype) -> Kind | None:
    """Returns the kind that a dtype declares: None for text, or for cells of several types."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    return "number" if dtype.kind in "biufcm" else None


def new_column(name: str, kind: Kind, dtype: Dtype, missing: tuple[str, ...] = ()) -> Column:
    """Returns a column of a training table, before any of its text is read."""
    unit = "s" if dtype.kind == "m" else None
    return Column(name, kind, unit=unit, converts_units=kind == "number", missing=missing)


def decided(frame: pd.DataFrame) -> dict[str, Column | None]:
    """Returns a frame's columns without their categories: None for one that is still to be read."""
    noted = _noted(frame)
    columns: dict[str, Column | None] = {}
    for name, dtype in frame.dtypes.items():
        kind = kind_of(dtype)
        if name in noted and noted[name].kind in (kind, "ignored"):  # else the user replaced it
            columns[name] = noted[name]
        else:
            columns[name] = None if kind is None else new_column(name, kind, dtype)
    return columns


def columns_of(frame: pd.DataFrame) -> tuple[Column, ...]:
    """Returns a typed frame's columns, with the categories that these rows have."""
    left_out: dict[str, Column | None] = dict(_noted(frame)) if is_from_file(frame) else {}
    columns = filter(None, (left_out | decided(frame)).values())
    return tuple(_with_categories(c, frame[c.name]) if c.kind == "category" else c for c in columns)


def category_counts(cells: pd.Series) -> tuple[pd.Series, bool]:
    """Returns the number of rows by category key, and whether no category is text."""
    codes, distinct = values.factorize(cells)
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(distinct)))
    keys = np.array([values.category_key(value) for value in distinct], object)
    return counts.groupby(keys).sum(), not any(isinstance(value, str) for value in distinct)


def _with_categories(column: Column, cells: pd.Series) -> Column:
    counts, are_numbers = category_counts(cells)
    if len(counts) > MANY_CATEGORIES:
        counts = counts[counts > 1]
    categories = tuple(counts.index)
    return dataclasses.replace(column, categories=categories, numeric_categories=are_numbers)
