"""`tabtree fit`."""

import argparse
import dataclasses
import sys
from pathlib import Path
from typing import Any

from tabtree._utils.files import MODEL_FILE, require_replaceable
from tabtree.cli import process
from tabtree.cli.file_options import add_file_options, source_of
from tabtree.cli.printing import print_scores
from tabtree.cli.training_file import add_training_file, choices_of, find_file, read_training_file
from tabtree.cli.values import parse_pairs
from tabtree.errors import InputError

# By whether there are groups, and an order.
_HELD_OUT = {
    (False, False): "held-out rows",
    (True, False): "held-out rows, of groups that training did not see",
    (False, True): "held-out rows, all later than those of training",
}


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
    add("--test", metavar="FILE", type=Path, help="score on this file, and train on all rows")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="as in --set epochs=50")
    process.add_deterministic_flag(parser)
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    find_file(options)
    settings = parse_pairs(options.set, "--set", "epochs=50")
    if not 0 <= options.holdout < 1:
        raise InputError("--holdout must be from 0 to below 1.")
    if options.test is not None and options.edges is not None:
        raise InputError("--test takes no second table of edges. Hold out rows with --group.")
    require_replaceable(options.out, MODEL_FILE, [options.file, options.edges, options.test])
    loaded = read_training_file(options)

    from tabtree.data.files.for_fitting import read_labels
    from tabtree.workflows import scoring
    from tabtree.workflows.fitting import choose

    process.cache_compilations()
    choice = choose(loaded, options.model, settings, options.seed, verbose=True)
    if options.test is None:
        verdict = scoring.on_held_out_rows(
            choice, loaded, options.holdout, options.seed, options.out
        )
        place = _HELD_OUT[loaded.groups is not None, loaded.order is not None]
    else:
        source = source_of(options)
        reading = dataclasses.replace(source.options, skip_lines=())  # the other file's lines
        source = dataclasses.replace(source, path=options.test, options=reading)
        labels = read_labels(source, choices_of(options), loaded)
        verdict = scoring.on_file(choice, source, *labels, options.out)
        place = f"rows of {options.test}"
    if verdict is None:
        print("\nNo rows were held out, so there is no score.")
    else:
        print(f"\nOn {verdict.n_rows:,} {place}:")
        print_scores(verdict.scores)
        if not verdict.beats_baseline:
            sys.stdout.flush()
            print(
                "warning: The model's loss is no better than the baseline's, which looks at no "
                "column. Do not rely on its predictions.",
                file=sys.stderr,
            )
    print(f"Saved {options.out}", file=sys.stderr)
