"""Dates as people write them: 2024-01-31, 31.01.2024, 1/31/2024 and 31 Jan 2024."""

import pandas as pd

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?"
_NAMED = rf"\d\d?\.?[ -]{_MONTH}[ ,-]+\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
_YEAR_LAST = r"\d\d?(?:/\d\d?/(?:\d\d)?|-\d\d?-\d\d|\.\d\d?\.\d\d)\d\d"


def is_date(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(f"(?:{_YEAR_FIRST}|{_NAMED}|{_YEAR_LAST}){_TIME}", case=False)


def readings(cells: pd.Series) -> pd.DataFrame:
    """Each cell's date if days come first and if months do, or NaT."""
    cells = cells.where(is_date(cells))
    year_last = cells.str.fullmatch(_YEAR_LAST + _TIME, na=False)
    clear = _parse(cells.where(~year_last), "ISO8601")
    clear = clear.fillna(_parse(cells.where(~year_last & clear.isna()), "mixed"))
    parts = cells[year_last].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")
    found = {}
    for order, (day, month) in (("day-first", (0, 1)), ("month-first", (1, 0))):
        # With the month by name, pandas cannot swap the two to make a date fit.
        names = pd.to_datetime(parts[month], format="%m", errors="coerce").dt.strftime(" %b ")
        found[order] = clear.fillna(_parse(parts[day] + names + parts[2] + parts[3], "mixed"))
    return pd.DataFrame(found)


def _parse(cells: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(cells, format=form, utc=True, errors="coerce").dt.as_unit("us")
