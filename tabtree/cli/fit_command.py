"""`tabtree fit`."""

import argparse
import dataclasses
import sys
from pathlib import Path

from tabtree._utils.files import MODEL_FILE, require_replaceable
from tabtree.cli import process
from tabtree.cli.file_options import add_file_options, source_of
from tabtree.cli.printing import print_scores
from tabtree.cli.training_file import (
    add_training_file,
    choices_of,
    read_training_file,
)
from tabtree.cli.values import parse_pairs
from tabtree.errors import InputError


def register(commands: argparse._SubParsersAction) -> None:
    """Adds the command and its flags to the parser."""
    parser = commands.add_parser(
        "fit",
        help="fit a model to your own table, molecules or graphs",
        description="Saves a model that has learned from all rows, and scores it on held-out ones.",
        allow_abbrev=False,
    )
    add_training_file(parser)
    add = parser.add_argument
    add("--out", metavar="MODEL", type=Path, required=True, help="the model file to write")
    add(
        "--model",
        metavar="NAME",
        help="blend (the default for tables), grove, dofen, lcn, elcn (for molecules), sbn, "
        "dndf, treeg, a baseline, or your own as in mylab.Net",
    )
    add(
        "--holdout",
        metavar="SHARE",
        type=float,
        help="of the rows, that a second fit is scored on; 0 skips it. Default: 0.2, or for a bag "
        "on many rows its own folds",
    )
    add("--test", metavar="FILE", type=Path, help="score on this file instead")
    add(
        "--loss",
        metavar="NAME",
        help="mae, quantile, poisson or tweedie, in place of the squared error. These imply "
        "--task regression",
    )
    add(
        "--quantile",
        metavar="SHARE",
        type=float,
        help="of the targets, that should lie below their predictions. It implies --loss quantile, "
        "whose default is 0.9",
    )
    add(
        "--time",
        metavar="SECONDS",
        type=float,
        help="stop in time, and save the best model so far. Reading the file is not counted",
    )
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="as in --set epochs=50")
    process.add_deterministic_flag(parser)
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    """Fits, saves and scores a model."""
    settings = _settings_of(options)
    if options.time is not None and not options.time > 0:
        raise InputError("--time must be a number of seconds above 0.")
    if options.holdout is not None and not 0 <= options.holdout < 1:
        raise InputError("--holdout must be from 0 to below 1.")
    if options.test is not None and options.edges is not None:
        raise InputError("--test takes no second table of edges. Hold out rows with --group.")
    require_replaceable(options.out, MODEL_FILE, [options.file, options.edges, options.test])
    if settings.get("loss") is not None:
        from tabtree.training.losses import NAMED_LOSSES

        if settings["loss"] in NAMED_LOSSES:  # small counts would be taken for classes
            options.task = options.task or "regression"
    loaded = read_training_file(options)

    from tabtree.data.files.for_fitting import read_labels
    from tabtree.workflows import scoring
    from tabtree.workflows.fitting import choose

    process.cache_compilations()
    chosen = choose(loaded, options.model, settings, options.seed, verbose=None)
    if options.test is None:
        evaluation = scoring.fit_and_score(
            chosen, options.holdout, options.seed, options.out, options.time
        )
    else:
        source = source_of(options)
        reading = dataclasses.replace(source.options, skip_lines=())  # the other file's lines
        source = dataclasses.replace(source, path=options.test, options=reading)
        rows, test = read_labels(source, choices_of(options), loaded)
        evaluation = scoring.fit_and_score_on_file(
            chosen, source, rows, test, options.out, options.time
        )
    _print_members(options.out)
    if evaluation is None:
        print("\nNo rows were held out, so there is no score.")
    else:
        print(f"\nOn {evaluation.n_rows:,} {evaluation.rows}:")
        print_scores(evaluation.scores)
        if not evaluation.beats_baseline:
            sys.stdout.flush()
            print(
                "warning: The model's loss is no better than the baseline's, which looks at no "
                "column. Do not rely on its predictions.",
                file=sys.stderr,
            )
    # Under a time limit, the refit that learns the held-out rows may have been left out.
    rows_fitted = "" if options.time else f", fitted on all {len(loaded.targets):,} rows"
    print(f"Saved {options.out}{rows_fitted}", file=sys.stderr)


def _print_members(path: Path) -> None:
    """Prints the members of the saved model, if that is a blend."""
    from tabtree.core.trained_model import TrainedModel
    from tabtree.models.blend import member_table

    model = TrainedModel.load(path)
    if model.name == "blend":
        print("\nThe blend's members, with their scores on the rows that chose the weights:")
        by_member = member_table(model).iterrows()
        print_scores({str(name): scores.dropna().to_dict() for name, scores in by_member})


def _settings_of(options: argparse.Namespace) -> dict[str, object]:
    """Returns the model's settings from `--set`, and from the flags that stand for one."""
    settings = parse_pairs(options.set, "--set", "epochs=50")
    for name in ("loss", "quantile"):
        if (value := getattr(options, name)) is not None:
            if name in settings:
                raise InputError(f"Give either --{name} or --set {name}=..., and not both.")
            settings[name] = value
    if options.quantile is not None:
        settings.setdefault("loss", "quantile")
    return settings
