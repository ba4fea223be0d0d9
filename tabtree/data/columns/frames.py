"""A table from Python as a frame, with its columns matched to a model's and read as they were."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike

from tabtree.data.columns import typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.names import find_columns
from tabtree.data.columns.reader import ColumnReader
from tabtree.errors import InputError, listing


def as_frame(inputs: pd.DataFrame | ArrayLike | scipy.sparse.sparray) -> tuple[pd.DataFrame, bool]:
    """Returns a frame whose column names are distinct strings, and whether the user named them."""
    table = scipy.sparse.coo_array(inputs).toarray() if scipy.sparse.issparse(inputs) else inputs
    if len(shape := np.shape(table)) != 2:
        raise InputError(f"Expected a table of rows and columns, but got the shape {shape}.")
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    named = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    names = pd.Index([str(name) if named else f"x{name}" for name in frame.columns])
    if names.has_duplicates:
        repeated = listing(map(repr, names[names.duplicated()].unique()))
        raise InputError(f"More than one column has the name {repeated}.")
    return frame.set_axis(names, axis="columns"), named


def by_name(frame: pd.DataFrame, needed: Sequence[str]) -> pd.DataFrame:
    """Returns the `needed` columns under those names, however the frame spells them."""
    in_frame = find_columns(needed, frame.columns)
    if None in in_frame.values():
        # A file's column with no name is x3 to us, and 3 or "Unnamed: 3" to pandas.
        unnamed = {re.sub(r"^(Unnamed: )?(?=\d+$)", "x", name): name for name in frame.columns}
        in_frame = {name: match or unnamed.get(name) for name, match in in_frame.items()}
    if absent := [name for name, match in in_frame.items() if match is None]:
        raise InputError(f"The table lacks these columns: {listing(map(repr, absent))}.")
    return frame[list(in_frame.values())].set_axis(list(in_frame), axis="columns")


def conformed(frame: pd.DataFrame, columns: Sequence[Column], is_from_file: bool) -> pd.DataFrame:
    """Returns a frame with its text read as training read it.

    Args:
        frame: A table that has the `columns`, under their names.
        columns: The columns that a model uses.
        is_from_file: Whether the model was fitted on a file, which pandas may read otherwise.
    """
    is_read, dtypes = typed.is_typed(frame), frame.dtypes.to_dict()
    unread = []
    for column in columns:
        if is_from_file and not is_read:
            _check_what_pandas_lost(frame, column)
        holds_text = typed.kind_of(dtypes[column.name]) in (None, "category")
        if (holds_text and column.kind != "category") or (column.missing and not is_read):
            unread.append(column)
    if not unread:
        return frame
    read = ColumnReader().conform(Cells.of(frame, [column.name for column in unread]), unread)
    arrays = {name: read[name] if name in read else frame[name] for name in dtypes}
    frame = typed.typed_frame(arrays, frame.index)
    frame.attrs.clear()  # its categories have not been checked, as those of a typed frame have
    return frame


def _check_what_pandas_lost(frame: pd.DataFrame, column: Column) -> None:
    start = f"In training's column {column.name!r},"
    if column.points_group and frame[column.name].dtype.kind == "f":
        amounts = frame[column.name].dropna()
        if (amounts % 1).any() and (amounts.abs() < 1000).all():
            raise InputError(
                f"{start} 1.100 meant 1100, but pandas takes it for 1.1. Read the file with "
                "dtype=str."
            )
    lost = sorted(column.categories_missing_to_pandas - {column.read_as_gap})
    if lost and frame[column.name].hasnans and not frame[column.name].isin(lost).any():
        warnings.warn(
            f"{start} {lost[0]!r} was a category. NaN counts as missing, so if pandas made it from "
            "that word, read the file with keep_default_na=False.",
            stacklevel=2,
        )
