"""Reading the values of arguments."""

import argparse
import re
from typing import Any, TypeAlias

from tabtree.errors import InputError
from tabtree.runs.config_files import parse_value

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
_PREFIX = "--config."


def count(text: str) -> int:
    """Reads an argument that is a whole number, at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, at least 1; not {text!r}")
    return int(text)


def shard(text: str) -> tuple[int, int]:
    """Reads an argument such as 2/8, as the shard's number and the number of shards."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"must be I/N, with I from 1 to N; not {text!r}")
    return int(match[1]), int(match[2])


def parse_pairs(pairs: list[str], flag: str, example: str) -> dict[str, Any]:
    """Reads NAME=VALUE arguments. `flag` and `example` are for the error message."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"Write {flag} NAME=VALUE, as in {flag} {example}, and not {pair!r}.")
        values[name] = parse_value(text)
    return values


def parse_overrides(arguments: list[str]) -> dict[str, Any]:
    """Reads --config.KEY=VALUE arguments, as values by dotted keys."""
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
