"""Dates as people write them: 2024-01-31, 31.01.2024, 1/31/2024 and 31 Jan 2024."""

import datetime
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from tabtree.data.columns.cells import distinct, matches
from tabtree.data.columns.numbers import GAPS
from tabtree.data.columns.readings import Readings, by_column

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?"
_NAMED = rf"\d\d?\.?[ -]{_MONTH}[ ,-]+\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
_YEAR_LAST = r"\d\d?(?:/\d\d?/(?:\d\d)?|-\d\d?-\d\d|\.\d\d?\.\d\d)\d\d"
_DATE = f"(?:{_YEAR_FIRST}|{_NAMED}|{_YEAR_LAST}){_TIME}"
_TERSE = r"\d{4}(?:-\d\d)?|\d{8}(?:T.*)?"  # ISO 8601 too, but no sign of a date by itself
_SHORT_YEAR = rf"(\d\d?/\d\d?/|\d\d?\.?[ -]{_MONTH}[ ,-]+)(\d\d)({_TIME})"


def is_date(text: pa.Array) -> np.ndarray:
    return matches(text, _DATE)


def has_short_years(text: pa.Array) -> bool:
    return bool(matches(text, _SHORT_YEAR).any())


def usual_first_year() -> int:
    return datetime.date.today().year - 50


def readings(text: pa.Array, first_year: int) -> Readings:
    """In microseconds, if days come first and if months do."""

    def with_century(parts: re.Match[str]) -> str:
        return f"{parts[1]}{first_year + (int(parts[2]) - first_year) % 100}{parts[3]}"

    words, places = distinct(text)
    cells = words.to_pandas()
    gaps = cells.str.lower().isin(GAPS).to_numpy()
    cells = cells.where(matches(words, f"{_DATE}|{_TERSE}"), "")
    if has_short_years(words):
        cells = cells.str.replace(f"^{_SHORT_YEAR}$", with_century, case=False, regex=True)
    year_last = cells.str.fullmatch(_YEAR_LAST + _TIME, case=False)
    clear = _parse(cells.where(~year_last), "ISO8601")
    clear = clear.fillna(_parse(cells.where(~year_last & clear.isna()), "mixed"))
    parts = cells[year_last].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")
    found = {}
    for order, (day, month) in (("day-first", (0, 1)), ("month-first", (1, 0))):
        # With the month by name, pandas cannot swap the two to make a date fit.
        names = pd.to_datetime(parts[month], format="%m", errors="coerce").dt.strftime(" %b ")
        own = clear.fillna(_parse(parts[day] + names + parts[2] + parts[3], "mixed"))
        stamps = own.dt.tz_localize(None).to_numpy("datetime64[us]")
        found[order] = np.where(np.isnat(stamps), np.nan, stamps.view(np.int64))[None]
    return by_column(found, gaps[None])[0].take(places)


def as_dates(microseconds: np.ndarray) -> np.ndarray:
    whole = np.nan_to_num(microseconds).astype(np.int64).view("datetime64[us]")
    return np.where(np.isnan(microseconds), np.datetime64("NaT", "us"), whole)


def _parse(cells: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(cells, format=form, utc=True, errors="coerce").dt.as_unit("us")
