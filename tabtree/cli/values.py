"""Reading the values of arguments."""

import argparse
from typing import Any

from tabtree.errors import InputError
from tabtree.runs.config_files import parse_value

_PREFIX = "--config."


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, at least 1; not {text!r}")
    return int(text)


def parse_pairs(pairs: list[str], flag: str, example: str) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"Write {flag} NAME=VALUE, as in {flag} {example}, and not {pair!r}.")
        values[name] = parse_value(text)
    return values


def parse_overrides(arguments: list[str]) -> dict[str, Any]:
    overrides = {}
    for argument in arguments:
        key, equals, text = argument.removeprefix(_PREFIX).partition("=")
        if not (argument.startswith(_PREFIX) and equals and all(key.split("."))):
            raise InputError(
                f"Unrecognised argument {argument!r}. Settings are written as "
                "--config.KEY=VALUE, as in --config.model.epochs=50."
            )
        overrides[key] = parse_value(text)
    return overrides
