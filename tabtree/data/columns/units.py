"""What the letters around a number mean: its sign, its magnitude and its unit."""

import math
import re
from typing import NamedTuple

_CURRENCY = (
    r"(?i:[a-z]{0,3}[$£¥₠-⃀]|euros?|eur|usd|gbp|chf|jpy|cny|inr|cad|aud|nzd|sek|nok|dkk|pln|czk"
    r"|brl|mxn|zar|rs|rp|kr|zł)"
)
_MAGNITUDES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "mio": 1e6, "million": 1e6}
_MAGNITUDES |= {"b": 1e9, "bn": 1e9, "billion": 1e9, "t": 1e12, "trillion": 1e12}
# A lone letter is a magnitude in 5M, and in money. Otherwise, as in "300 K" or 5m, it is a unit.
_MAGNITUDE = re.compile(
    rf"(?:[kKMB]| ?(?i:thousand|mn|mio|bn|(?:m|b|tr)illion)| ?(?i:[kmbt])(?= ?{_CURRENCY}$))\b"
)
_UNIT = re.compile(
    r"[^\d\s.,:()<>=-][^\d\s]{0,11}(?:[23]|100 ?km)?(?: [^\d\s]{1,8}){0,2}|(?:/|out of )\d+|"
)
_CLOCK = re.compile(r"(?: days?,? \+?(\d+))?:([0-5]\d(?:\.\d+)?)(?::([0-5]\d(?:\.\d+)?))?")
_ISO_DURATION = re.compile(r"P(\d+D)?T([\d.]+[HMS])+")
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?([^\d\s,]+),? ?")

# Units that can be converted into each other, with their sizes.
_DAY = 86_400
_SCALES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "day": _DAY, "week": 7 * _DAY}
    | {"month": 365.25 * _DAY / 12, "year": 365.25 * _DAY},
    {"ml": 1e-3, "cl": 0.01, "l": 1},
    {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
)
_SYNONYMS = {"usd": "$", "us$": "$", "eur": "€", "euro": "€", "gbp": "£", "'": "ft", '"': "in"}
_SYNONYMS |= {"sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "d": "day"}
_SYNONYMS |= {"mo": "month", "yr": "year", "mile": "mi", "st": "", "nd": "", "rd": "", "th": ""}


class Shape(NamedTuple):
    """The meaning of a cell less its first number: the value is `number * factor + offset`.

    Attributes:
        unit: The value's unit, in one spelling for all its synonyms, or "" for none.
        factor: The sign and magnitude, as in "-$…M"; or NaN if such a cell is no quantity.
        offset: What further terms add, as in "…h 30min".
    """

    unit: str = ""
    factor: float = math.nan
    offset: float = 0.0


def interpret(before: str, after: str) -> Shape:
    """Returns the meaning of the text on either side of a cell's first number.

    Example:
        >>> interpret("-$", "M")
        Shape(unit='$', factor=-1000000.0, offset=-0.0)
        >>> interpret("", "h 30min")
        Shape(unit='h', factor=1.0, offset=0.5)
    """
    if _ISO_DURATION.fullmatch(f"{before}0{after}"):
        before, after = "", after.replace("T", "").lower().replace("m", "min")
    if re.fullmatch(r" ?h ?\d\d", after):  # as in 8h30
        after += "min"
    sign = -1.0 if "-" in before or "(" in before or after.endswith("-") else 1.0
    after = (after.replace(")", "", 1) if "(" in before else after).rstrip("- ")
    currency = before.strip("+-( ")
    if not re.fullmatch(f"{_CURRENCY}|%|", currency):
        return Shape()
    if clock := _CLOCK.fullmatch(after):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        rest = 3600 * hours + 60 * minutes + seconds
        if clock[1]:  # pandas writes minus one hour as "-1 days +23:00:00"
            return Shape("s", sign * _DAY, rest)
        if "." in clock[2]:  # 1:23.5 has minutes and seconds
            return Shape("s", sign * 60, sign * minutes)
        return Shape("s" if clock[3] else "h:mm", sign * 3600, sign * rest)

    if magnitude := _MAGNITUDE.match(f"{after} {currency}".rstrip()):
        sign *= _MAGNITUDES[magnitude[0].strip().lower()]
        after = after[magnitude.end() :]
    # After the first unit, each further term gives a number, a unit, and what lies before the next.
    first_unit, *terms = [after] if _UNIT.fullmatch(after.strip()) else _TERM.split(after)
    first_unit = first_unit.strip(" ,-")
    if not _UNIT.fullmatch(first_unit) or any(terms[2::3]):
        return Shape()
    unit, offset = _canonical(currency + first_unit), 0.0
    for number, term_unit in zip(terms[::3], terms[1::3], strict=True):
        offset += float(number) * _ratio_of_sizes(_canonical(term_unit), unit)
    if math.isnan(offset):
        return Shape()
    return Shape(unit, sign / 100 if unit == "%" else sign, sign * offset)


def _canonical(unit: str) -> str:
    plain = unit.lower().rstrip(".").replace("μ", "u")
    singular = plain.removesuffix("s") if len(plain) > 2 else plain
    return _SYNONYMS.get(singular, singular)


def _ratio_of_sizes(unit: str, into: str) -> float:
    scale = next((scale for scale in _SCALES if unit in scale and into in scale), None)
    return scale[unit] / scale[into] if scale else math.nan


def ratio(unit: str, into: str) -> float:
    """Returns how many of `into` make one `unit`, or NaN if they cannot be converted."""
    return 1.0 if unit == into else _ratio_of_sizes(unit, into)


def is_currency(unit: str) -> bool:
    """Returns whether a unit is one of money."""
    return bool(re.fullmatch(_CURRENCY, unit))
