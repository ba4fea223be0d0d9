"""The command `tabtree reproduce`, which runs an experiment or prints its recorded tables."""

import argparse
from pathlib import Path

from tabtree.cli import many_runs
from tabtree.cli.values import Commands, parse_overrides, shard
from tabtree.runs.config_files import default_workdir


def register(commands: Commands) -> None:
    """Adds the command and its flags."""
    parser = commands.add_parser(
        "reproduce",
        help="run an experiment and print its table",
        description="Runs one table's protocol. Run the same command again to resume it.",
        epilog="Override a setting in every run that has it, as in --config.model.epochs=50.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("name", metavar="NAME", help="a name from `tabtree list experiments`, or a .py file")
    add(
        "--budget",
        choices=["quick", "cpu", "paper"],
        default="cpu",
        help="a minute or two with no download; the recorded runs (the default); or all runs",
    )
    add(
        "--workdir",
        metavar="DIR",
        type=Path,
        help="default: runs/NAME/BUDGET, or runs/NAME/recorded",
    )
    add(
        "--only",
        metavar="TEXT",
        action="append",
        default=[],
        help="only this data set or method, in any case; may be repeated",
    )
    add("--shard", metavar="I/N", type=shard, help="train only part I of N, from 1/N to N/N")

    records = parser.add_argument_group("records")
    add = records.add_mutually_exclusive_group().add_argument
    add("--recorded", action="store_true", help="write the published tables; train nothing")
    add("--record", action="store_true", help="train the runs that have no record, and add theirs")
    records.add_argument(
        "--add",
        metavar="METHOD",
        action="extend",
        nargs="+",
        default=[],
        help="with --recorded: train this model, dotted name or config on the recorded splits, "
        "and rank it among the others; may be repeated",
    )
    many_runs.add_dry_run_flags(parser)
    many_runs.add_run_flags(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> int:
    """Runs the command, and returns its exit code."""
    overrides = parse_overrides(options.overrides)

    from tabtree.runs.tables.plan import Shard
    from tabtree.runs.tables.reproduce import Reproduction, Request

    request = Request(
        name=options.name,
        budget=options.budget,
        only=options.only,
        overrides=overrides,
        recorded=options.recorded,
        add=options.add,
        record=options.record,
        shard=Shard(*options.shard) if options.shard else None,
    )
    name = f"{Path(options.name).stem}/{'recorded' if options.recorded else options.budget}"
    folder = options.workdir or default_workdir(name, overrides)
    reproduction = Reproduction.of(request, folder, many_runs.retrain(options))
    return many_runs.carry_out(reproduction, options, folder)
