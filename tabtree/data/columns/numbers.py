"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and 12% and 1 days 02:00:00."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.data.columns.cells import TEXT, distinct, matches
from tabtree.data.columns.readings import Readings, by_column

# Gaps in a column of numbers or dates. Among categories "NA" and "None" are values like any other.
GAPS = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"})
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_CURRENCY = "[$£¥₠-⃀]|eur|usd|gbp|chf|jpy|cny|inr|cad|aud"
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_DECORATED = re.compile(
    rf"([-+]?)({_CURRENCY})? *([-+]?)([\d.,]+(?:e[-+]?\d+)?) ?({_CURRENCY}|%)?(-?)"
)
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY}) *-|- *({_CURRENCY})")
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_FORMS = {
    point: re.compile(rf"([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{point}\d*)?(e[-+]?\d+)?")
    for point, group in (".,", ",.")
}
_SIMPLE = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?"  # with one mark at most
_GROUPED = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_CELLS_AT_A_TIME = 2**16  # short columns are joined, since each call has a fixed cost
_FIRST_ROWS = 2**13


def readings(columns: Sequence[pa.Array]) -> list[Readings]:
    """Of columns of one length, if the decimal mark is "." and if it is ","."""
    if not columns or len(columns[0]) > _CELLS_AT_A_TIME:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return list(pool.map(_of_long_column, columns))
    count = _CELLS_AT_A_TIME // max(len(columns[0]), 1)
    starts = range(0, len(columns), count)
    return [found for start in starts for found in in_full(columns[start : start + count])]


def _of_long_column(text: pa.Array) -> Readings:
    """As `in_full`, but a form that the first rows rule out has its faults counted only there."""
    if len((first := text[:_FIRST_ROWS]).unique()) < _FIRST_ROWS / 2:
        words, places = distinct(text)
        return in_full([words])[0].take(places)
    (start,), is_filled = in_full([first]), pc.binary_length(text).to_numpy() > 0
    if start.n_faults[","] and not start.n_faults["."]:
        with contextlib.suppress(pa.ArrowInvalid):
            values = _floats(text, is_filled)
            n_present = int(np.count_nonzero(is_filled))
            if np.count_nonzero(np.isfinite(values)) == n_present and start.units == {""}:
                forms = {".": values, ",": np.broadcast_to(np.nan, len(text))}
                counts = {"n_present": n_present, "n_readable": n_present}
                return start._replace(values=forms, gaps=~is_filled, **counts)  # type: ignore[arg-type]
    return in_full([text])[0]


def in_full(columns: Sequence[pa.Array]) -> list[Readings]:
    chunks = [chunk for own in columns for chunk in getattr(own, "chunks", [own])]
    *by_cell, units = _read(pa.concat_arrays(chunks or [pa.array([], TEXT)]))
    shape, found = (len(columns), len(columns[0])), []
    point, comma, gaps, padded = (own.reshape(shape) for own in by_cell)
    units, are_padded = (
        units if units is None else units.reshape(shape),
        padded.any(axis=1).tolist(),
    )
    for place, one in enumerate(by_column({".": point, ",": comma}, gaps)):
        own = [""] * bool(one.n_present) if units is None else units[place][~one.gaps]
        found.append(one._replace(units=frozenset(own), is_padded=are_padded[place]))
    return found


def _read(text: pa.Array) -> tuple[Any, ...]:
    """For each cell: its two values, whether it is a gap or zero-padded, and any unit."""
    lengths, places = pc.binary_length(text).to_numpy(), pc.find_substring(text, ".").to_numpy()
    has_point, has_comma, is_simple = places >= 0, np.zeros(len(text), bool), lengths > 0
    try:  # Arrow reads plain numbers far faster than a pattern can check them, but fails slowly
        _floats(text[:32], is_simple[:32])
        values = _floats(text, is_simple)
        is_simple &= np.isfinite(values)
    except pa.ArrowInvalid:
        is_simple, commas = matches(text, _SIMPLE), pc.find_substring(text, ",").to_numpy()
        has_comma, places = commas >= 0, np.maximum(places, commas)
        values = _floats(pc.replace_substring(text, ",", "."), is_simple)

    # Under the other decimal mark, a mark can only group thousands.
    grouped = np.full(len(text), np.nan)
    maybe = np.flatnonzero((places > 0) & (places == lengths - 4) & (np.abs(values) >= 1))
    sure = maybe[matches(text.take(maybe), _GROUPED)]
    grouped[sure] = np.round(values[sure] * 1000)
    point, comma = np.where(has_comma, grouped, values), np.where(has_point, grouped, values)
    gaps, padded = lengths == 0, is_simple & (places < 0) & (lengths > 1)
    if padded.any():
        padded &= np.asarray(pc.starts_with(text, "0"))
        padded[padded] = matches(text.filter(padded), "0[0-9]+")

    units = None
    if (others := np.flatnonzero(~is_simple & ~gaps)).size:
        words, places = distinct(text.take(others))
        fields = zip(*map(read_one, words.to_pylist()), strict=True)
        *found, own_units = (np.array(field)[places] for field in fields)
        point[others], comma[others], gaps[others] = found
        if (own_units != "").any():
            units = np.full(len(text), "", object)
            units[others] = own_units.tolist()
    return point, comma, gaps, padded, units


def _floats(text: pa.Array, wanted: np.ndarray) -> np.ndarray:
    chosen = text if wanted.all() else pc.if_else(wanted, text, pa.scalar(None, TEXT))
    return np.asarray(chosen.cast(pa.float64()))


def read_one(text: str) -> tuple[float, float, bool, str]:
    """Its value under either decimal mark, whether it is a gap, and its unit."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("–", "-")
    if text in _WORDS:
        return _WORDS[text], _WORDS[text], False, ""
    if zero := _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0, 0.0, False, (zero[1] or zero[2]).upper()
    if span := _DURATION.fullmatch(text + " 0:00:00" * text.endswith(" days")):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
        seconds += 60 * (minutes + 60 * (hours + 24 * days))
        return seconds, seconds, False, ""
    if text[:1] + text[-1:] == "()":
        text = "-" + text[1:-1]
    parts = _DECORATED.fullmatch(_GROUPING_SPACE.sub("", text))
    if text in GAPS or parts is None or not re.match(r"[.,]?\d", parts[4]):
        return np.nan, np.nan, text in GAPS, ""
    signs, digits, unit = parts[1] + parts[3] + parts[6], parts[4], parts[5] or parts[2] or ""
    divisor = (-1 if signs == "-" else 1) * (100 if unit == "%" else 1)
    point, comma = (
        float(digits.replace(group, "").replace(mark, ".")) / divisor
        if len(signs) < 2 and _FORMS[mark].fullmatch(digits)
        else np.nan
        for mark, group in (".,", ",.")
    )
    return point, comma, False, unit.upper()
