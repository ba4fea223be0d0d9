"""`tabtree fit`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tabtree.cli import process
from tabtree.cli.file_options import FILE_HELP, add_file_options, require_writable, source_of
from tabtree.cli.printing import print_scores, print_table
from tabtree.cli.values import parse_pairs
from tabtree.errors import InputError, listing


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="fit a model to your own table, molecules or graphs",
        description="Fits a model, scores it on held-out rows and saves it.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=FILE_HELP)
    add("--target", metavar="COLUMN", help="a name, a position from 0, or 'last'")
    add("--out", metavar="MODEL", type=Path, required=True, help="the model file to write")
    add(
        "--model",
        metavar="NAME",
        help="dofen (the default for tables), lcn, elcn (for molecules), sbn, dndf or treeg",
    )
    add("--seed", metavar="N", type=int, default=0)
    add("--task", choices=["classification", "regression"], help="default: by the target")
    add("--holdout", metavar="SHARE", type=float, default=0.2, help="kept for scoring; default 0.2")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="as in --set epochs=50")
    for flag, meaning in (("categorical", "categories"), ("numeric", "numbers"), ("ignore", "")):
        text = f"to read as {meaning}" if meaning else "to leave out"
        add(f"--{flag}", metavar="COLUMN", nargs="+", action="extend", default=[], help=text)
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    settings = parse_pairs(options.set, "--set", "epochs=50")
    if not (0 <= options.holdout < 1 and 0 <= options.seed < 2**32):
        raise InputError("--holdout must be from 0 to below 1, and --seed from 0 to below 2³².")
    require_writable(options.out, options.file, options.edges)

    from tabtree.data.reading.for_fitting import Choices, read_for_fitting

    choices = Choices(
        options.target, options.task, options.categorical, options.numeric, options.ignore
    )
    loaded = read_for_fitting(source_of(options), choices)

    from tabtree.runs.fitting import choose_estimator, fit_and_score

    process.cache_compilations()
    task = loaded.task
    if task == "classification":
        task += f", into {listing(sorted(set(loaded.targets.tolist()), key=str))}"
    print_table([[f"{key}:", text] for key, text in (loaded.inferred | {"Task": task}).items()])
    sys.stdout.flush()
    estimator = choose_estimator(loaded, options.model, settings, options.seed)
    scores, n_held = fit_and_score(estimator, loaded, options.holdout, options.seed, options.out)
    if scores:
        print(f"\nOn {n_held:,} held-out rows:")
        print_scores(scores)
    else:
        print("\nNo rows were held out, so there is no score.")
    print(f"Saved {options.out}", file=sys.stderr)
