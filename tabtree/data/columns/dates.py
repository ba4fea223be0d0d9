"""Dates as people write them: 2024-01-31, 31.01.24, Jan 31st 2024, 14JAN2023, Apr-23, 2022Q1.

A cell is a day and a time. The day's shape gives the format in which `strptime` reads it, and
pandas reads the time.
"""

import contextlib
import datetime
import functools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.data.columns.cells import distinct, matches, sample, with_nulls
from tabtree.data.columns.numbers import MISSING_WORDS, Readings

ORDERS = ("day-first", "month-first")

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
_MONTHS = {"mrz": 3, "mrt": 3, "q1": 1, "q2": 4, "q3": 7, "q4": 10} | {
    name[:length]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), start=1)
    for length in range(3, len(name) + 1)
}
_WEEKDAYS = (
    " montag dienstag mittwoch donnerstag freitag samstag sonntag lundi mardi mercredi jeudi"
    " vendredi samedi dimanche lunes martes miércoles jueves viernes sábado domingo lunedì martedì"
    " mercoledì giovedì venerdì sabato domenica segunda-feira terça-feira quarta-feira quinta-feira"
    " sexta-feira maandag dinsdag woensdag donderdag vrijdag zaterdag zondag"
)
# Hours ahead of UTC. Where a name has several meanings, the times keep their order under any.
_ZONES = {"IST": 5.5, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5}
_ZONES |= {"EDT": -4, "BRT": -3, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1}
_ZONES |= {"CEST": 2, "EET": 2, "SAST": 2, "EEST": 3, "MSK": 3, "HST": -10, "SGT": 8, "HKT": 8}
_ZONES |= {"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}

# After a year, any mark divides hours from minutes and seconds, as in 14.1.2023 10.30.
_HOUR = r"([-./]\d\d(?:\d\d)?,? \d\d?)[.h]"
_RESPELLINGS = {
    rf"{_HOUR}(\d\d)\.(\d\d)": r"\1:\2:\3",
    rf"{_HOUR}(\d\d)": r"\1:\2",
    r"(?i)(\d) ?([ap])\.? ?m\b\.?": r"\1 \2m",
}
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [aApP]m)?(?: ?[A-Z]{1,4}\b)?(?: ?[-+]\d[\d:]{0,4})?"
_CELL = rf"(?s)^(?P<before>.*?)(?:(?:^|[T_ ,:-]+)(?P<time>{_TIME})(?P<after>.*))?$"
_FILLER = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th|er)\b|\(.*\)"
    r"|\b(?:of|de|at|à|um|uhr|uur)\b"
)
_ALL_DIGITS = re.compile(r"\d+([-/.] ?)\d+\1\d+|\d{4}[-/] ?\d\d?|\d\d?[-/.]\d{4}")
# Such a cell is a date even if its time cannot be read, which is then said.
_DAY_AND_MORE = r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})[ T]\d.*|\d{8}T\d{4}.*"
# By a day's shape: Y is a year, M a month's name, and # another number.
_FORMATS = {"Y##": "%Y %m %d", "YM#": "%Y %m %d", "#MY": "%d %m %Y", "M#Y": "%m %d %Y"}
_FORMATS |= {"Y#": "%Y %m", "YM": "%Y %m", "#Y": "%m %Y", "MY": "%m %Y", "week": "%G %V %u"}
_USUAL_FIRST_YEAR = 1950


def parse(text: pa.Array, first_year: int) -> Readings:
    """Returns a column's dates in either order of day and month, as microseconds since 1970.

    Args:
        text: The column's cells. A time with no zone is taken as UTC.
        first_year: The first of the hundred years that a two-digit year may mean.
    """
    text = with_nulls(text, MISSING_WORDS)
    is_present = np.asarray(text.is_valid())
    with contextlib.suppress(pa.ArrowInvalid):  # Arrow is quickest, but takes only plain ISO 8601
        sample(text, 16).cast(pa.timestamp("us"))
        stamps = text.cast(pa.timestamp("us")).cast(pa.int64())
        return Readings(dict.fromkeys(ORDERS, np.asarray(stamps, float)), is_present)
    words, positions = distinct(text)
    iso = _microseconds(pc.if_else(matches(words, r"\d{4}.*"), words, None).to_pandas(), "ISO8601")
    values = {order: iso.copy() for order in ORDERS}
    if (others := np.flatnonzero(np.isnan(iso) & np.asarray(words.is_valid()))).size:
        days, times = _split(words.take(others))
        (days, day_of_word), times = distinct(days), _since_midnight(times)
        for order in ORDERS:
            starts = np.array([_day(day, order, first_year) for day in days.to_pylist()])
            values[order][others] = starts[day_of_word] + times
    values = {order: read[positions] for order, read in values.items()}
    return Readings(values, is_present)


def is_date(text: pa.Array) -> np.ndarray:
    """Returns bool [cells]: whether each is a day, a month from 1700 to 2200, or like 2:30 PM."""
    days, times = _split(text.fill_null(""))
    earliest, latest = (np.datetime64(year, "us").astype(float) for year in ("1700", "2200"))
    has_day = []
    for day in days.to_pylist():
        start = np.fmin.reduce([_day(day, order, _USUAL_FIRST_YEAR) for order in ORDERS])
        # 9999-12-31 is a day, but 9999-12 is a code.
        is_full = len(_fields(day, _USUAL_FIRST_YEAR)[0]) == 3
        has_day.append(bool(day) and (np.isfinite(start) if is_full else earliest < start < latest))
    is_time = matches(days, "") & matches(times, ".*[a-z].*")
    return np.array(has_day, bool) | is_time | matches(text, _DAY_AND_MORE)


def choose_first_year(text: pa.Array) -> int | None:
    """Returns where a column's century starts: at 1950, unless its two-digit years run across that.

    The century then starts up to ten years from any of them. If they leave no room, it is None.
    """
    days, _ = _split(text.filter(~matches(text, r"\d{4}.*")).drop_null().unique())
    fields = (_fields(day, 0) for day in days.unique().to_pylist())
    years = {numbers[-1] for shape, numbers in fields if shape.endswith("Y") and numbers[-1] < 100}

    def room(start: int) -> int:
        return min([10, *(min((year - start) % 100, (start - year) % 100) for year in years)])

    best = max(range(1910, 1971), key=lambda start: (room(start), -abs(start - _USUAL_FIRST_YEAR)))
    return best if room(best) else None


def _split(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Returns each cell's day and its time, either of which may be empty."""
    text = pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in _RESPELLINGS.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    before, times, after = pc.extract_regex(text, _CELL).flatten()
    return pc.binary_join_element_wise(before, after, pa.scalar("", before.type)), times


@functools.lru_cache(2**14)
def _fields(day: str, first_year: int) -> tuple[str, list[int]]:
    """Returns the shape of a day, such as "#MY", and its numbers, with the century filled in."""
    day = re.sub(r"[年月日년월일]|(?<=^\d{4})m(?=\d)", "-", day.lower())
    day = _FILLER.sub(" ", day).strip(" ,.-")
    # A weekday stands before a full day, so the "mar" of "mar 14 2023" is none.
    weekday = re.match(r"([^\d ,.]{2,})[,.]* (?=(?:\W*\w+\b){3})", day)
    if weekday and f" {weekday[1]}" in _WEEKDAYS:
        day = day[weekday.end() :].strip()
    if week := re.fullmatch(r"(\d{4})-?w(\d\d)", day):
        return "week", [int(week[1]), int(week[2]), 1]
    shape, numbers = "", []
    for token in re.findall(r"q[1-4]|\d+|[^\W\d_]+", day):
        if not (token in _MONTHS or (token.isdecimal() and len(token) <= 4)):
            return "", []
        shape += "M" if token in _MONTHS else "Y" if len(token) == 4 else "#"
        numbers.append(_MONTHS.get(token) or int(token))
    if "M" not in shape and not _ALL_DIGITS.fullmatch(day):
        return "", []
    # Apr-23 is a month, but Apr 23 is a day.
    if "Y" not in shape and re.search(r"\D\d\d$" if len(shape) == 3 else r"[^\d ]\d\d$", day):
        shape, numbers[-1] = shape[:-1] + "Y", first_year + (numbers[-1] - first_year) % 100
    return shape, numbers


def _day(day: str, order: str, first_year: int) -> float:
    """Returns the microseconds from 1970 to the start of a day: 0 if it is empty, NaN if wrong."""
    shape, numbers = _fields(day, first_year)
    formats = _FORMATS | {"##Y": "%d %m %Y" if order == "day-first" else "%m %d %Y"}
    with contextlib.suppress(KeyError, ValueError):
        date = datetime.datetime.strptime(" ".join(map(str, numbers)), formats[shape])
        return (date - datetime.datetime(1970, 1, 1)).total_seconds() * 1e6
    return np.nan if day else 0.0


def _since_midnight(times: pa.Array) -> np.ndarray:
    """Returns the microseconds from midnight in UTC to each time, and 0 where it is empty."""

    def as_offset(zone: re.Match[str]) -> str:
        hours = _ZONES.get(zone[0])
        return zone[0] if hours is None else f"{int(hours):+03d}:{int(hours % 1 * 60):02d}"

    words, positions = distinct(times)
    cells = "1970-01-01 " + words.to_pandas().replace("", "00:00")
    cells = cells.str.replace(r"(GMT|UTC) ?(?=[-+])", "", regex=True)
    cells = cells.str.replace("[A-Z]{3,4}$", as_offset, regex=True)
    iso = _microseconds(cells, "ISO8601")
    return np.fmin(iso, _microseconds(cells.where(np.isnan(iso)), "mixed"))[positions]


def _microseconds(cells: pd.Series, form: str) -> np.ndarray:
    stamps = pd.to_datetime(cells, format=form, utc=True, errors="coerce", cache=False)
    naive = stamps.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(naive), np.nan, naive.view(np.int64))


def as_dates(microseconds: np.ndarray) -> np.ndarray:
    """Returns the values of `parse` as datetime64, with NaT for NaN."""
    return microseconds.astype("datetime64[us]")
