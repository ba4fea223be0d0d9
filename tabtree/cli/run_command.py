"""The command `tabtree run`, which trains one config."""

import argparse
import sys
from pathlib import Path

from tabtree.cli import process
from tabtree.cli.printing import print_scores
from tabtree.cli.values import Commands, parse_overrides
from tabtree.runs.config_files import default_workdir, read_config


def register(commands: Commands) -> None:
    """Adds the command and its flags."""
    parser = commands.add_parser(
        "run",
        help="train one config and print its scores",
        usage="tabtree run CONFIG [--workdir DIR] [--force] [--deterministic] "
        "[--distributed] [--config.KEY=VALUE ...]",
        description="Trains one config. Run the same command again to resume it.",
        epilog="Override any setting, as in --config.seed=1 --config.model.epochs=50.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "config", metavar="CONFIG", help="a name from `tabtree list`, or a .py file"
    )
    parser.add_argument("--workdir", metavar="DIR", type=Path, help="default: runs/CONFIG")
    parser.add_argument("--force", action="store_true", help="drop earlier work, and train afresh")
    process.add_deterministic_flag(parser)
    add = parser.add_argument_group("on several hosts, each running this command").add_argument
    add("--distributed", action="store_true", help="a TPU pod or Slurm needs no other flag")
    add("--coordinator", metavar="HOST:PORT", help="an address of the first host")
    add("--processes", metavar="N", type=int)
    add("--process", metavar="I", type=int, help="this one's number, from 0")
    parser.set_defaults(execute=execute, overrides=[])


def execute(options: argparse.Namespace) -> int:
    """Runs the command, and returns its exit code."""
    overrides = parse_overrides(options.overrides)
    values = read_config(options.config, overrides)

    from tabtree.runs.execution import hosts

    cluster = options.coordinator, options.processes, options.process
    if options.distributed or cluster != (None, None, None):
        hosts.connect(*cluster)

    from tabtree.runs.config import resolve
    from tabtree.runs.folder import RunFolder
    from tabtree.runs.run import run

    process.cache_compilations()
    config = resolve(values)
    workdir = options.workdir or default_workdir(options.config, overrides)
    print(f"Run folder: {workdir}", file=sys.stderr)
    scores = run(config, workdir, progress=True, force=options.force)["metrics"]
    stale = hosts.from_first_host(lambda: RunFolder(workdir).staleness(config))
    if stale is None:
        print_scores(scores)
        return 0
    print_scores({f"{part} [stale]" if stale.is_edit else part: scores[part] for part in scores})
    level = "error" if stale.is_edit else "warning"
    message = f"This run is stale: {stale.cause}. These are its old scores. --force trains afresh."
    print(f"{level}: {message}", file=sys.stderr)
    return 1 if stale.is_edit else 0
