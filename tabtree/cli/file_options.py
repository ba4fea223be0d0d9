"""The flags that say how to read a user's files, which several commands share."""

import argparse
from pathlib import Path
from typing import Any

from tabtree.data.files.options import ReadOptions, as_lines, as_separator
from tabtree.data.files.source import Source

FILE_HELP = "a table (CSV, TSV, JSON, ARFF, Parquet, libsvm, a workbook), or a TU folder or zip"


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Adds the flags to a command that reads a user's file."""
    add = parser.add_argument_group(
        "reading the file (by default, worked out from it)"
    ).add_argument
    add("--separator", type=_separator, help="one character, 'tab' or 'space'")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--encoding", help="such as cp1251 or shift_jis")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")
    add("--first-year", metavar="YEAR", type=_year, help="with 1930, the year 29 is 2029")
    add("--sheet", help="of a workbook")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add(
        "--missing",
        metavar="WORD",
        help="further words for a missing value, as in unknown -999",
        **several,
    )
    add("--skip-lines", metavar="N", type=_lines, help="counted from 1, as in 1..3 250", **several)

    add = parser.add_argument_group("molecules and graphs").add_argument
    add("--smiles", metavar="COLUMN", help="the molecules (default: by name or content)")
    add("--edges", metavar="FILE", type=Path, help="a table of edges; FILE then lists the vertices")
    add("--id", metavar="COLUMN", help="the vertices' names (default: id, or the row's number)")
    add("--graph", metavar="COLUMN", help="each vertex's graph, to predict whole graphs")
    add("--directed", action="store_true", help="edges go one way only")


def source_of(options: argparse.Namespace) -> Source:
    """Returns the file that a command line names, with what its flags say about it."""
    graphs = options.edges, options.id, options.graph, options.directed
    return Source(options.file, ReadOptions.of(options), options.smiles, *graphs)


def _year(text: str) -> int:
    if not (text.isdecimal() and 1000 <= int(text) <= 9900):
        raise argparse.ArgumentTypeError("it should be a year of four digits")
    return int(text)


def _lines(text: str) -> str:
    try:
        as_lines([text])
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"it {error}") from None
    return text


def _separator(text: str) -> str:
    try:
        return as_separator(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"it {error}") from None
