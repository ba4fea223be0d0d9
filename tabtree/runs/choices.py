"""The values that a sweep tries, and the spaces that a search draws from, as they are typed.

0..4             whole numbers, both ends included
4,8  adam,sgd    a list, whose items may be such ranges, or tuples as in (64,64),(128,)
0.0..0.5         any number between: for a search only
log:1e-4..1e-2   the same, on a logarithmic scale
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tabtree.errors import InputError
from tabtree.runs.config_files import parse_value

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"(log:)?({_NUMBER})\.\.({_NUMBER})")
_MAX_VALUES = 100_000


class Range(NamedTuple):
    """Holds the ends of a range, both included, and whether its scale is logarithmic."""

    low: float
    high: float
    log: bool

    @property
    def is_integer(self) -> bool:
        """Whether it holds integers only."""
        return isinstance(self.low, int) and isinstance(self.high, int)


def by_key(arguments: Sequence[str], flag: str, example: str) -> dict[str, str]:
    """Returns the text of each KEY=VALUES argument, by key. `flag` and `example` are for errors."""
    texts: dict[str, str] = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not (equals and text.strip() and all(key.split("."))):
            raise InputError(f"Write {flag} KEY=VALUES, as in {flag} {example}; not {argument!r}.")
        if key in texts:
            raise InputError(f"{flag} names {key!r} twice. List its values with commas.")
        texts[key] = text
    return texts


def listed_values(key: str, text: str) -> list[Any]:
    """Returns every value that a text such as "0..2,7" lists for the setting `key`."""
    values: list[Any] = []
    for item in _items(text):
        if not item:
            raise InputError(f"The values of {key!r} have an empty item: {text!r}.")
        if (span := _as_range(key, item)) is None:
            values.append(parse_value(item))
        elif span.is_integer and not span.log and span.high - span.low < _MAX_VALUES:
            values += range(int(span.low), int(span.high) + 1)
        else:
            raise InputError(
                f"{item!r} has too many values of {key!r} to try each. List some, as in "
                f"{span.low},{span.high}, or search that range with `tabtree tune`."
            )
    value, count = Counter(map(repr, values)).most_common(1)[0]
    if count > 1:
        raise InputError(f"The values of {key!r} hold {value} twice.")
    return values


def dimension(key: str, text: str) -> Range | list[Any]:
    """Returns what a search draws the setting `key` from: a range, or a list of values."""
    return _as_range(key, text.strip()) or listed_values(key, text)


def _items(text: str) -> list[str]:
    """Splits a text at the commas outside any brackets."""
    items, depth = [""], 0
    for letter in text:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and not depth:
            items.append("")
        else:
            items[-1] += letter
    return [item.strip() for item in items]


def _as_range(key: str, text: str) -> Range | None:
    if (match := _RANGE.fullmatch(text)) is None:
        return None
    low, high = (float(end) if re.search("[.eE]", end) else int(end) for end in match.groups()[1:])
    if low > high or (match[1] and low <= 0):
        raise InputError(f"The range {text!r} of {key!r} must rise, and with log: start above 0.")
    return Range(low, high, bool(match[1]))
