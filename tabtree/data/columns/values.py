"""The values of a pandas column, of any dtype: as numbers, as seconds, or as categories."""

import numbers

import numpy as np
import pandas as pd

from tabtree.errors import InputError, InputTypeError

_MISSING_TEXTS = frozenset({"", "?"})
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def with_missing_as_none(column: pd.Series) -> pd.Series:
    """Returns the values as objects, with None for NaN, `pd.NA`, blanks and question marks."""
    values = column.to_numpy(dtype=object, copy=True)
    values[pd.isna(values)] = None
    values[[isinstance(v, str) and v.strip() in _MISSING_TEXTS for v in values]] = None
    return pd.Series(values, column.index, object, column.name)


def holds_dates(column: pd.Series) -> bool:
    """Returns whether a column's dtype is one of dates or periods."""
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Returns float64 [rows], with NaN for missing values. Text must be plain, such as "1.5"."""
    if column.dtype.kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers, which are not supported.")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind not in "biuf":
        marked = with_missing_as_none(column)
        column = pd.to_numeric(marked, errors="coerce")
        if (wrong := marked[column.isna() & marked.notna()]).size:
            raise InputError(
                f"Column {column.name!r} should hold numbers, but {len(wrong)} of its values are "
                f"not, such as {wrong.iloc[0]!r}."
            )
    return column.to_numpy(np.float64, na_value=np.nan)


def as_seconds(column: pd.Series) -> np.ndarray:
    """Returns dates as float64 seconds since 1970. Dates with no time zone are taken as UTC."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    spans = pd.to_datetime(column, utc=True) - _EPOCH
    return spans.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def category_key(value: object) -> str | None:
    """Returns the text that identifies a category, the same for 2 and 2.0; None if missing."""
    if isinstance(value, str):
        return None if value.strip() in _MISSING_TEXTS else str(value)
    if isinstance(value, numbers.Integral | np.bool_):
        return str(int(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        return None if np.isnan(number) else str(int(number) if number.is_integer() else value)
    return str(value)


def factorize(column: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Returns a code per row (-1 for NaN, None and `pd.NA`), and the distinct values."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise InputTypeError(
            f"Column {column.name!r} holds values that are neither numbers nor text ({error}). "
            "Each cell of this argument must be a string or a number."
        ) from None
    return codes, list(distinct)
