"""`tabtree predict`."""

import argparse
import io
import sys
from pathlib import Path
from typing import Any

from tabtree._utils.files import replacing
from tabtree.cli import process
from tabtree.cli.file_options import FILE_HELP, add_file_options, require_writable, source_of
from tabtree.cli.saved_model import add_saved_model, load_saved_model


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="predict a file with a saved model",
        description="Writes CSV with a `prediction` column: one row per input row, in order.",
        allow_abbrev=False,
    )
    add_saved_model(parser)
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=FILE_HELP)
    add("--proba", action="store_true", help="add each class's probability")
    add("--interval", metavar="SHARE", type=float, help="add ends that hold this share of targets")
    add("--attributions", action="store_true", help="add each column's signed part in it")
    add("--out", metavar="FILE", type=Path, help="default: standard output")
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    from tabtree.workflows.predicting import PredictionOptions, write_predictions

    if options.out is not None:
        require_writable(options.out, options.model, options.file, options.edges)
    process.cache_compilations()
    wanted = PredictionOptions(options.proba, options.interval, options.attributions)
    arguments = load_saved_model(options), source_of(options), wanted
    if options.out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_predictions(*arguments, sys.stdout)
        return
    with replacing(options.out) as partial, partial.open("w", encoding="utf-8", newline="") as out:
        write_predictions(*arguments, out)
