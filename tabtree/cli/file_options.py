"""The flags that say how to read a user's files, which several commands share."""

import argparse
from pathlib import Path

from tabtree.data.reading.options import ReadOptions, as_separator
from tabtree.data.reading.source import Source
from tabtree.errors import InputError

FILE_HELP = "a table (CSV, TSV, ARFF, Parquet, .xlsx), or a TU folder or zip"


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading the file (by default, worked out from it)"
    ).add_argument
    add("--separator", type=_separator, help="one character, 'tab' or 'space'")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--encoding", help="such as cp1251 or shift_jis")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")
    add("--sheet", help="of a workbook")

    add = parser.add_argument_group("molecules and graphs").add_argument
    add("--smiles", metavar="COLUMN", help="the molecules (default: a column named smiles)")
    add("--edges", metavar="FILE", type=Path, help="a table of edges; FILE then lists the vertices")
    add("--id", metavar="COLUMN", help="the vertices' names (default: id, or the row's number)")
    add("--graph", metavar="COLUMN", help="each vertex's graph, to predict whole graphs")
    add("--directed", action="store_true", help="edges go one way only")


def source_of(options: argparse.Namespace) -> Source:
    reading = ReadOptions(**{name: getattr(options, name) for name in vars(ReadOptions())})
    graphs = options.edges, options.id, options.graph, options.directed
    return Source(options.file, reading, options.smiles, *graphs)


def require_writable(out: Path, *inputs: Path | None, flag: str = "--out") -> None:
    """Checked before the work, so that none is lost and no input is overwritten."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give {flag} the name of a file.")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is also an input. Choose another {flag}.")
    if not (parent := next(path for path in out.absolute().parents if path.exists())).is_dir():
        raise InputError(f"Cannot write {out}, since {parent} is not a folder.")


def _separator(text: str) -> str:
    try:
        return as_separator(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"it {error}") from None
