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
    from tabtree.data.reading.for_fitting import Loaded


def add_training_file(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=FILE_HELP)
    add("--target", metavar="COLUMN", help="a name, a position from 0, or 'last'")
    add("--task", choices=["classification", "regression"], help="default: by the target")
    add("--seed", metavar="N", type=int, default=0)
    for flag, meaning in (("categorical", "categories"), ("numeric", "numbers"), ("ignore", "")):
        text = f"to read as {meaning}" if meaning else "to leave out"
        add(f"--{flag}", metavar="COLUMN", nargs="+", action="extend", default=[], help=text)


def read_training_file(options: argparse.Namespace) -> Loaded:
    """Prints what it inferred, for the user to check."""
    if not 0 <= options.seed < 2**32:
        raise InputError("--seed must be from 0 to below 2³².")

    from tabtree.data.reading.for_fitting import Choices, read_for_fitting

    choices = Choices(
        options.target, options.task, options.categorical, options.numeric, options.ignore
    )
    loaded = read_for_fitting(source_of(options), choices)
    print_table([[f"{key}:", text] for key, text in loaded.summary.items()])
    sys.stdout.flush()
    return loaded
