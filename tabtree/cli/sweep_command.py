"""The command `tabtree sweep`, which runs a config under every combination of some values."""

import argparse
import shlex
from pathlib import Path

from tabtree.cli import many_runs
from tabtree.cli.values import Commands, parse_overrides
from tabtree.runs.choices import by_key, listed_values
from tabtree.runs.config_files import default_workdir


def register(commands: Commands) -> None:
    """Adds the command and its flags."""
    parser = commands.add_parser(
        "sweep",
        help="run a config over seeds, splits and settings",
        description="Runs every combination of the values, and prints the mean ± deviation over "
        "seeds and splits. Run the same command again to resume it.",
        epilog="Set what is not swept as in `tabtree run`, as in --config.model.epochs=50.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a name from `tabtree list`, or a .py file")
    add(
        "--over",
        metavar="KEY=VALUES",
        action="append",
        required=True,
        help="as in --over seed=0..4 --over model.depth=4,8",
    )
    add("--workdir", metavar="DIR", type=Path, help="default: runs/CONFIG-sweep")
    add("--metric", metavar="NAME", help="for table.csv and the figure; default: accuracy or r2")
    many_runs.add_dry_run_flags(parser)
    many_runs.add_run_flags(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> int:
    """Runs the command, and returns its exit code."""
    overrides = parse_overrides(options.overrides)
    texts = by_key(options.over, "--over", "seed=0..4")
    over = {key: listed_values(key, text) for key, text in texts.items()}

    from tabtree.runs.sweep import sweep_of
    from tabtree.runs.tables.reproduce import Reproduction

    folder = options.workdir or Path(f"{default_workdir(options.config, overrides)}-sweep")
    words = [options.config, *(word for text in options.over for word in ("--over", text))]
    words += ["--metric", options.metric] if options.metric else []
    words += options.overrides
    heading = f"# A sweep of {options.config}\n\n    tabtree sweep {shlex.join(words)}"
    experiment = sweep_of(options.config, overrides, over, options.metric)
    sweep = Reproduction.planned("sweep", heading, experiment, folder)
    return many_runs.carry_out(sweep, options, folder)
