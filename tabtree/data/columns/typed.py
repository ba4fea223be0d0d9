"""A frame whose text has been read. Its dtypes hold the kinds, and its `attrs` all else.

Both survive the taking of rows, so what was decided from all rows holds for every split.
"""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns import values
from tabtree.data.columns.column import Column, Kind

# In a column with more categories than this, one that a single row holds counts as unknown.
MAX_CATEGORIES = 1000
_KEY = "tabtree"


def frame_of(arrays: dict[str, Any], rows: pd.Index) -> pd.DataFrame:
    plain = {name: own.array if isinstance(own, pd.Series) else own for name, own in arrays.items()}
    floats = [n for n, own in plain.items() if isinstance(own, np.ndarray) and own.dtype == float]
    if len(floats) <= len(rows):
        return pd.DataFrame(plain, rows, copy=False)
    # pandas takes long over each column, so those of a wide table go in as one block.
    block = pd.DataFrame(np.array([plain.pop(name) for name in floats]).T, rows, floats)
    return pd.concat([block, pd.DataFrame(plain, rows)], axis=1)[list(arrays)]


def typed_frame(
    arrays: dict[str, Any], rows: pd.Index, columns: Iterable[Column] = (), from_file: bool = False
) -> pd.DataFrame:
    """A file's `columns` are all but its target, in its order. `arrays` lack those left out."""
    frame, noted = frame_of(arrays, rows), [column.to_json() for column in columns]
    # As text, which pandas' many copies of `attrs` need not walk through.
    frame.attrs[_KEY] = json.dumps({"columns": noted, "from_file": from_file})
    return frame


def is_typed(frame: pd.DataFrame) -> bool:
    return _KEY in frame.attrs


def is_from_file(frame: pd.DataFrame) -> bool:
    """With the columns that the file's reader gave it, and no others."""
    if not (is_typed(frame) and json.loads(frame.attrs[_KEY])["from_file"]):
        return False
    return {name for name, own in _noted(frame).items() if own.kind != "ignored"} == set(frame)


def _noted(frame: pd.DataFrame) -> dict[str, Column]:
    noted = json.loads(frame.attrs[_KEY])["columns"] if is_typed(frame) else []
    return {own["name"]: Column.from_json(own) for own in noted}


def kind_of(dtype: Any) -> Kind | None:
    """None for text, or for cells of several types."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    return "number" if dtype.kind in "biufcm" else None


def decided(frame: pd.DataFrame) -> dict[str, Column | None]:
    """Without their categories. None for a column that is still to be read."""
    known = _noted(frame)
    found: dict[str, Column | None] = {}
    for name, dtype in frame.dtypes.items():
        kind, own = kind_of(dtype), known.get(name)
        # The user may have replaced a column since.
        is_current = own is not None and own.kind in (kind, "ignored")
        found[name] = own if is_current else None if kind is None else Column(name, kind)
    return found


def columns_of(frame: pd.DataFrame) -> tuple[Column, ...]:
    """With the categories that these rows have."""
    left_out: dict[str, Column | None] = dict(_noted(frame)) if is_from_file(frame) else {}
    columns = filter(None, (left_out | decided(frame)).values())
    return tuple(_with_categories(c, frame[c.name]) if c.kind == "category" else c for c in columns)


def category_counts(cells: pd.Series) -> tuple[pd.Series, bool]:
    """By key, without the gaps; and whether no category is text."""
    codes, distinct = values.factorize(cells)
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(distinct)))
    keys = np.array([values.category_key(value) for value in distinct], object)
    return counts.groupby(keys).sum(), not any(isinstance(value, str) for value in distinct)


def _with_categories(column: Column, cells: pd.Series) -> Column:
    counts, are_numbers = category_counts(cells)
    if len(counts) > MAX_CATEGORIES:
        counts = counts[counts > 1]
    return dataclasses.replace(
        column, categories=tuple(counts.index), numeric_categories=are_numbers
    )
