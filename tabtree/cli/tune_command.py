"""The command `tabtree tune`, which searches a config's settings."""

import argparse
from pathlib import Path

from tabtree.cli import many_runs
from tabtree.cli.values import Commands, count, parse_overrides
from tabtree.runs.choices import by_key
from tabtree.runs.config_files import default_workdir


def register(commands: Commands) -> None:
    """Adds the command and its flags."""
    parser = commands.add_parser(
        "tune",
        help="search a config's settings on its validation rows",
        description="Searches with Optuna, and scores only the winner on the test rows. Run the "
        "same command again to resume it, or with more --trials to go on.",
        epilog="A setting given as in --config.model.epochs=50 is fixed, and not searched.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a name from `tabtree list`, or a .py file")
    add("--trials", metavar="N", type=count, required=True, help="the first is the config itself")
    add(
        "--space",
        metavar="KEY=VALUES",
        action="append",
        default=[],
        help="in place of the model's own, as in --space model.depth=2..8 "
        "--space model.learning_rate=log:1e-4..1e-1 --space model.optimiser=adamw,sgd",
    )
    add(
        "--metric",
        metavar="NAME",
        help="any score that `fit` prints, or a scorer; default: the config's monitor, or else "
        "accuracy or r2",
    )
    add("--workdir", metavar="DIR", type=Path, help="default: runs/CONFIG-tune")
    many_runs.add_run_flags(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> int:
    """Runs the command, and returns its exit code."""
    overrides = parse_overrides(options.overrides)
    space = by_key(options.space, "--space", "model.depth=2..8")

    from tabtree.runs.tuning.search import TRIALS_PER_ROUND, Search

    folder = options.workdir or Path(f"{default_workdir(options.config, overrides)}-tune")
    search = Search(options.config, overrides, space, options.metric, folder)
    per_round = max(TRIALS_PER_ROUND, options.stack or 1, options.workers or 1)
    with many_runs.executor(options, folder) as executor:
        summary = search.run(executor, options.trials, per_round, many_runs.retrain(options))
    return many_runs.print_summary(summary)
