"""Reads a few rows cell by cell, since pandas' work for each column would take most of the time.

It takes only cells that have one reading, and gives what the columns' own methods would. At any
other it gives up, and the table is read as a long one is, with all of that path's messages.
"""

import datetime
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabtree.data.columns.column import Column
from tabtree.data.columns.values import category_key

_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d)?)?", re.ASCII)
_EPOCH, _SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")


class NotPlainError(ValueError):
    """Says that a cell needs the reader of whole columns."""


def numbers(columns: Sequence[Column], row: Mapping[str, object]) -> list[float]:
    """Returns a row's numbers, and its dates in seconds, with NaN for missing values."""
    return [
        _seconds(row[column.name]) if column.kind == "date" else _number(column, row[column.name])
        for column in columns
    ]


def codes(columns: Sequence[Column], row: Mapping[str, object]) -> list[int]:
    """Returns the codes of a row's categories, with 0 for a missing or unknown one."""
    return [_code(column, row[column.name]) for column in columns]


def _is_missing(cell: object) -> bool:
    return cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell))


def _number(column: Column, cell: object) -> float:
    if _is_missing(cell):
        return math.nan
    # Whether 12 is 12%, or 1.1 is 1,100, depends on the dtype of the cell's column.
    if not isinstance(cell, float | int) or column.unit == "%" or column.points_group:
        raise NotPlainError
    return float(cell)


def _seconds(cell: object) -> float:
    if _is_missing(cell) or cell is pd.NaT:
        return math.nan
    if isinstance(cell, str) and _ISO_DATE.fullmatch(cell):
        cell = datetime.datetime.fromisoformat(cell)
    if not isinstance(cell, datetime.date):
        raise NotPlainError
    return float((pd.Timestamp(cell).to_datetime64() - _EPOCH) / _SECOND)


def _code(column: Column, cell: object) -> int:
    if _is_missing(cell) and column.categories_missing_to_pandas:
        raise NotPlainError
    if not (_is_missing(cell) or isinstance(cell, str | int | float)):
        raise NotPlainError
    key = None if _is_missing(cell) else category_key(cell)
    return 0 if key is None else column.code(key)
