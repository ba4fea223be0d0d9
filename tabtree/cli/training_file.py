"""The file to learn from, and the flags about its columns, which `fit` and `compare` share."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tabtree.cli.file_options import FILE_HELP, source_of
from tabtree.cli.printing import print_table
from tabtree.errors import InputError

if TYPE_CHECKING:
    from tabtree.data.files.for_fitting import Choices, TrainingData


def add_training_file(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, nargs="?", help=FILE_HELP)
    add("--target", metavar="COLUMN", nargs="+", help="names, positions from 0, or 'last'")
    add("--task", choices=["classification", "regression"], help="default: by the target")
    add("--seed", metavar="N", type=int, default=0)
    for flag, meaning in (("categorical", "categories"), ("numeric", "numbers"), ("ignore", "")):
        text = f"to read as {meaning}" if meaning else "to leave out"
        add(f"--{flag}", metavar="COLUMN", nargs="+", action="extend", default=[], help=text)
    add("--weight", metavar="COLUMN", help="how much each row counts, in training and in scores")
    add = parser.add_argument_group(
        "which rows are held out (by default, some at random)"
    ).add_argument
    add("--group", metavar="COLUMN", help="whole groups, such as all rows of one patient")
    add("--order-by", metavar="COLUMN", help="the latest, by this date or number")
    add("--scaffold", action="store_true", help="whole scaffolds of molecules")


def find_file(options: argparse.Namespace) -> None:
    """In `--target label data.csv`, argparse takes the file for a second target."""
    if options.file is None:
        if len(options.target or ()) < 2:
            raise InputError("Name the FILE to learn from.")
        options.file = Path(options.target.pop())


def choices_of(options: argparse.Namespace) -> Choices:
    from tabtree.data.files.for_fitting import Choices

    target, *more = options.target or [None]
    kinds = options.categorical, options.numeric, options.ignore
    roles = options.weight, options.group, options.order_by, options.scaffold
    return Choices(target, options.task, *kinds, more, *roles)


def read_training_file(options: argparse.Namespace) -> TrainingData:
    """Prints what it inferred, for the user to check."""
    if not 0 <= options.seed < 2**32:
        raise InputError("--seed must be from 0 to below 2³².")

    from tabtree.data.files.for_fitting import read_for_fitting

    loaded = read_for_fitting(source_of(options), choices_of(options))
    print_table([[f"{key}:", text] for key, text in loaded.summary.items()])
    sys.stdout.flush()
    return loaded
