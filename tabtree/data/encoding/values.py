"""Reading one column of a user's table: what is missing, what is a number, what is a category."""

import datetime
import numbers
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from tabtree.errors import InputError, InputTypeError

MISSING_TEXTS = frozenset({"", "?"})
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def with_gaps_marked(column: pd.Series) -> pd.Series:
    """The values as objects, with None for NaN, `pd.NA`, blanks and question marks."""
    values = column.to_numpy(dtype=object, copy=True)
    values[pd.isna(values)] = None
    values[[isinstance(v, str) and v.strip() in MISSING_TEXTS for v in values]] = None
    return pd.Series(values, dtype=object, name=column.name)


def holds_dates(column: pd.Series) -> bool:
    if types.is_datetime64_any_dtype(column.dtype) or isinstance(column.dtype, pd.PeriodDtype):
        return True
    present = with_gaps_marked(column).dropna() if column.dtype == object else ()
    return len(present) > 0 and all(isinstance(value, datetime.date) for value in present)


def parse_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """float64 values with NaN for gaps, and a mask of the values that are not numbers."""
    if types.is_complex_dtype(column.dtype):
        raise InputError(f"Column {column.name!r} holds complex numbers, which are not supported.")
    if types.is_timedelta64_dtype(column.dtype):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column.dtype):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    marked = with_gaps_marked(column)
    parsed = np.array([_number(value) for value in marked], dtype=object)
    unreadable = np.array([value is None for value in parsed], dtype=bool)
    parsed[unreadable] = np.nan
    return parsed.astype(np.float64), unreadable


def _number(value: Any) -> float | None:
    if value is None:
        return np.nan
    if isinstance(value, str) and "_" in value:  # Python would read "1_2" as twelve
        return None
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def as_numbers(column: pd.Series) -> np.ndarray:
    values, unreadable = parse_numbers(column)
    if unreadable.any():
        raise InputError(
            f"Column {column.name!r} should hold numbers, but {unreadable.sum()} of its values "
            f"are not, such as {column[unreadable].iloc[0]!r}."
        )
    return values


def as_seconds(column: pd.Series) -> np.ndarray:
    """Dates as float64 seconds since 1970. Dates with no time zone are taken as UTC."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if not types.is_datetime64_any_dtype(column.dtype):
        column = with_gaps_marked(column)
        if any(isinstance(value, numbers.Number) for value in column):
            raise InputError(f"Column {column.name!r} should hold dates, but holds numbers.")
    dates = pd.to_datetime(column, utc=True, errors="coerce", format="ISO8601")
    unreadable = dates.isna() & column.notna()
    if unreadable.any():
        raise InputError(
            f"Column {column.name!r} should hold dates written as year-month-day, but "
            f"{unreadable.sum()} of its values are not, such as {column[unreadable].iloc[0]!r}."
        )
    return (dates - _EPOCH).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def category_key(value: Any) -> str | None:
    """The text that identifies a category, the same for 2 and 2.0. None for a gap."""
    if isinstance(value, str):
        return None if value.strip() in MISSING_TEXTS else str(value)
    if isinstance(value, numbers.Integral | np.bool_):
        return str(int(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        return None if np.isnan(number) else str(int(number) if number.is_integer() else value)
    return str(value)


def factorize(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """A code per row (-1 for NaN, None and `pd.NA`), and the distinct values."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise InputTypeError(
            f"Column {column.name!r} holds values that are neither numbers nor text ({error}). "
            "Each cell of this argument must be a string or a number."
        ) from None
    return codes, list(distinct)
