"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and 12% and 1 days 02:00:00."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.data.columns.cells import TEXT, matches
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


def readings(columns: Sequence[pa.Array]) -> Iterator[Readings]:
    """Of columns of one length, if the decimal mark is "." and if it is ","."""
    count = max(1, _CELLS_AT_A_TIME // max(len(columns[0]), 1)) if columns else 1
    for start in range(0, len(columns), count):
        group = columns[start : start + count]
        text = group[0] if len(group) == 1 else pa.concat_arrays(group)
        shape, (*by_cell, units) = (len(group), len(group[0])), _read(text)
        point, comma, gaps, padded = (own.reshape(shape) for own in by_cell)
        units = None if units is None else units.reshape(shape)
        are_padded = padded.any(axis=1).tolist()
        for place, found in enumerate(by_column({".": point, ",": comma}, gaps)):
            own = [""] * bool(found.n_present) if units is None else units[place][~found.gaps]
            yield found._replace(units=frozenset(own), is_padded=are_padded[place])


def _read(text: pa.Array) -> tuple[Any, ...]:
    """For each cell: its two values, whether it is a gap or zero-padded, and any unit."""
    lengths, places = pc.binary_length(text).to_numpy(), pc.find_substring(text, ".").to_numpy()
    has_point, has_comma, is_simple = places >= 0, np.zeros(len(text), bool), lengths > 0
    try:  # Arrow reads a column that is all plain far faster than a pattern can check it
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
    padded[padded] = matches(text.filter(padded), "0[0-9]+")

    units = None
    if (others := np.flatnonzero(~is_simple & ~gaps)).size:
        encoded = text.take(others).dictionary_encode()
        fields = zip(*map(read_one, encoded.dictionary.to_pylist()), strict=True)
        *found, own_units = (np.array(field)[encoded.indices.to_numpy()] for field in fields)
        point[others], comma[others], gaps[others] = found
        if (own_units != "").any():
            units = np.full(len(text), "", object)
            units[others] = own_units.tolist()
    return point, comma, gaps, padded, units


def _floats(text: pa.Array, wanted: np.ndarray) -> np.ndarray:
    chosen = text if wanted.all() else pc.if_else(wanted, text, pa.scalar(None, TEXT))
    return chosen.cast(pa.float64()).to_numpy(zero_copy_only=False)


def read_one(text: str) -> tuple[float, float, bool, str]:
    """Its value under either decimal mark, whether it is a gap, and its unit."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("–", "-")
    if text in _WORDS:
        return _WORDS[text], _WORDS[text], False, ""
    if zero := _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0, 0.0, False, (zero[1] or zero[2]).upper()
    if span := _DURATION.fullmatch(text):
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
