"""Reading NAME=VALUE arguments."""

from typing import Any

from tabtree.errors import InputError
from tabtree.runs.config_files import parse_value


def parse_pairs(pairs: list[str], flag: str, example: str) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"Write {flag} NAME=VALUE, as in {flag} {example}, and not {pair!r}.")
        values[name] = parse_value(text)
    return values
