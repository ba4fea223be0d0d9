"""`tabtree explain`."""

import argparse
from pathlib import Path

from tabtree._utils.files import OutputKind, replacing, require_replaceable
from tabtree.cli import process
from tabtree.cli.file_options import FILE_HELP, add_file_options, source_of
from tabtree.cli.saved_model import add_saved_model, load_saved_model

# Pages of version 0.1 name no generator, and are known by their first sentence.
PAGE = OutputKind(
    "a page of `tabtree explain`",
    rb'<!doctype html>.*?(<meta name="generator" content="tabtree">|<p>This page shows what the m)',
)


def register(commands: argparse._SubParsersAction) -> None:
    """Adds the command and its options to the parser."""
    parser = commands.add_parser(
        "explain",
        help="write a page that explains a saved model on a file",
        description="Writes DIR/index.html: which columns matter and how, and why some rows.",
        allow_abbrev=False,
    )
    add_saved_model(parser)
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=FILE_HELP)
    add("--out", metavar="DIR", type=Path, default=Path("explanation"), help="default: %(default)s")
    add("--rows", metavar="N", type=int, nargs="+", help="counted from 0; default: 0 1 2")
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    """Writes the page, and prints its path."""
    from tabtree.workflows.explaining import explanation_page

    path = options.out / "index.html"
    require_replaceable(path, PAGE, [options.model, options.file])
    process.cache_compilations()
    page = explanation_page(load_saved_model(options), source_of(options), options.rows)
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")
    print(path)
