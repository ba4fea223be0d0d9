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
    from tabtree.data.files.training_data import Choices, TrainingData


def add_training_file(parser: argparse.ArgumentParser) -> None:
    """Adds the file to learn from, and the flags that give its columns their roles."""
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=FILE_HELP)
    add("--target", metavar="COLUMN", nargs="+", help="names, positions from 0, or 'last'")
    add("--task", choices=["classification", "regression"], help="default: by the target")
    add("--seed", metavar="N", type=int, default=0, help="of the held-out rows and of training")
    for flag, text in {
        "--categorical": "to read as categories",
        "--numeric": "to read as numbers",
        "--ignore": "to leave out",
    }.items():
        add(flag, metavar="COLUMN", nargs="+", action="extend", default=[], help=text)
    add("--weight", metavar="COLUMN", help="how much each row counts, in training and in scores")
    add = parser.add_argument_group(
        "which rows are held out (by default, some at random)"
    ).add_argument
    add("--group", metavar="COLUMN", help="whole groups, such as all rows of one patient")
    add("--order-by", metavar="COLUMN", help="the latest, by this date or number")
    add("--scaffold", action="store_true", help="whole scaffolds of molecules")


def choices_of(options: argparse.Namespace) -> Choices:
    """Returns what the flags say about the target and the other columns."""
    from tabtree.data.files.training_data import Choices

    target, *more_targets = options.target or [None]
    kinds = options.categorical, options.numeric, options.ignore
    roles = options.weight, options.group, options.order_by, options.scaffold
    return Choices(target, options.task, *kinds, more_targets, *roles)


def read_training_file(options: argparse.Namespace) -> TrainingData:
    """Reads the file, and prints what it took each column for, for the user to check."""
    if not 0 <= options.seed < 2**32:
        raise InputError("--seed must be from 0 to below 2³².")

    from tabtree.data.files.for_fitting import read_for_fitting

    loaded = read_for_fitting(source_of(options), choices_of(options))
    print_table([[f"{key}:", text] for key, text in loaded.summary.items()])
    sys.stdout.flush()
    return loaded
