"""`tabtree fit`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tabtree.cli import process
from tabtree.cli.file_options import add_file_options, require_writable
from tabtree.cli.printing import print_scores
from tabtree.cli.training_file import add_training_file, read_training_file
from tabtree.cli.values import parse_pairs
from tabtree.errors import InputError


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="fit a model to your own table, molecules or graphs",
        description="Fits a model, scores it on held-out rows and saves it.",
        allow_abbrev=False,
    )
    add_training_file(parser)
    add = parser.add_argument
    add("--out", metavar="MODEL", type=Path, required=True, help="the model file to write")
    add(
        "--model",
        metavar="NAME",
        help="dofen (the default for tables), lcn, elcn (for molecules), sbn, dndf, treeg, "
        "a baseline, or your own as in mylab.Net",
    )
    add("--holdout", metavar="SHARE", type=float, default=0.2, help="kept for scoring; default 0.2")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="as in --set epochs=50")
    process.add_deterministic_flag(parser)
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    settings = parse_pairs(options.set, "--set", "epochs=50")
    if not 0 <= options.holdout < 1:
        raise InputError("--holdout must be from 0 to below 1.")
    require_writable(options.out, options.file, options.edges)
    loaded = read_training_file(options)

    from tabtree.own_data.fitting import choose, fit_and_score

    process.cache_compilations()
    choice = choose(loaded, options.model, settings, options.seed, verbose=True)
    scores, n_held = fit_and_score(choice, loaded, options.holdout, options.seed, options.out)
    if scores:
        print(f"\nOn {n_held:,} held-out rows:")
        print_scores(scores)
    else:
        print("\nNo rows were held out, so there is no score.")
    print(f"Saved {options.out}", file=sys.stderr)
