"""The command `tabtree predict`."""

import argparse
import io
import sys
from pathlib import Path

from tabtree.cli import process
from tabtree.cli.file_options import FILE_HELP, add_file_options, source_of
from tabtree.cli.saved_model import add_saved_model, load_saved_model


def register(commands: argparse._SubParsersAction) -> None:
    """Adds this command and its flags to the command line."""
    parser = commands.add_parser(
        "predict",
        help="predict a file with a saved model",
        description="Writes a table with a `prediction` column: one row per input row, in order.",
        allow_abbrev=False,
    )
    add_saved_model(parser)
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=FILE_HELP)
    add("--proba", action="store_true", help="add each class's probability")
    add("--interval", metavar="SHARE", type=float, help="add ends that hold this share of targets")
    add("--attributions", action="store_true", help="add each column's signed part in it")
    add("--out", metavar="FILE", type=Path, help="CSV, .parquet or .xlsx; default: standard output")
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    """Predicts the file, and writes the result to --out or to standard output."""
    from tabtree.workflows import predicting

    if options.out is not None:
        inputs = options.model, options.file, options.edges
        predicting.require_replaceable_by_predictions(options.out, inputs)
    process.cache_compilations()
    extras = predicting.PredictionOptions(options.proba, options.interval, options.attributions)
    frames = predicting.predictions(load_saved_model(options), source_of(options), extras)
    if options.out is not None:
        predicting.write_file(frames, options.out)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    predicting.write_csv(frames, sys.stdout)
