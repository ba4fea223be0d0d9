"""A table from Python as a frame, with its columns matched to a model's and read as they were."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.columns import typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import GAPS_TO_PANDAS, Column
from tabtree.data.columns.names import find_columns
from tabtree.data.columns.reader import ColumnReader
from tabtree.errors import InputError, listing


def as_frame(inputs: Any) -> tuple[pd.DataFrame, bool]:
    """A frame whose column names are distinct strings, and whether the user named them."""
    if scipy.sparse.issparse(inputs):
        inputs = inputs.toarray()
    if not isinstance(inputs, pd.DataFrame):
        if len(shape := np.shape(inputs)) != 2:
            raise InputError(f"Expected a table of rows and columns, but got the shape {shape}.")
        inputs = pd.DataFrame(inputs)
    named = not inputs.columns.equals(pd.RangeIndex(inputs.shape[1]))
    names = pd.Index([str(name) if named else f"x{name}" for name in inputs.columns])
    if names.has_duplicates:
        repeated = listing(map(repr, names[names.duplicated()].unique()))
        raise InputError(f"More than one column has the name {repeated}.")
    return inputs.set_axis(names, axis="columns"), named


def by_name(frame: pd.DataFrame, needed: Sequence[str]) -> pd.DataFrame:
    found = find_columns(needed, frame.columns)
    if None in found.values():
        # A file's column with no name is x3 to us, and 3 or "Unnamed: 3" to pandas.
        ours = {re.sub(r"^(Unnamed: )?(?=\d+$)", "x", name): name for name in frame.columns}
        found = {name: own or ours.get(name) for name, own in found.items()}
    if absent := [name for name, own in found.items() if own is None]:
        raise InputError(f"The table lacks these columns: {listing(map(repr, absent))}.")
    return frame[list(found.values())].set_axis(list(found), axis="columns")


def conformed(frame: pd.DataFrame, columns: Sequence[Column], is_from_file: bool) -> pd.DataFrame:
    """With its text read as training read it. `is_from_file` is said of the training table."""
    is_read, dtypes = typed.is_typed(frame), frame.dtypes.to_dict()
    if is_from_file and not is_read:
        for column in columns:
            _warn_of_what_pandas_lost(frame, column)
    unread = [
        column
        for column in columns
        if (column.kind != "category" and typed.kind_of(dtypes[column.name]) in (None, "category"))
        or (column.missing and not is_read)
    ]
    if not unread:
        return frame
    cells = Cells.of(frame, [column.name for column in unread])
    read = ColumnReader().conform(cells, unread)
    arrays = {name: read[name] if name in read else frame[name] for name in dtypes}
    return typed.frame_of(arrays, frame.index)


def _warn_of_what_pandas_lost(frame: pd.DataFrame, column: Column) -> None:
    advice = None
    if column.points_group:
        own = frame[column.name]
        if own.dtype.kind == "f" and (own.dropna() % 1).any():
            advice = "1.100 meant 1100, but pandas takes it for 1.1. Read the file with dtype=str"
    lost = sorted(GAPS_TO_PANDAS.intersection(column.categories) - {column.read_as_gap})
    if lost and frame[column.name].hasnans and not frame[column.name].isin(lost).any():
        advice = (
            f"{lost[0]!r} was a category, but pandas takes it for a gap. Read the file with "
            "keep_default_na=False"
        )
    if advice:
        warnings.warn(f"In training's column {column.name!r}, {advice}.", stacklevel=2)
