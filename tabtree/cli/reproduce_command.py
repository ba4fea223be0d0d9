"""`tabtree reproduce`."""

import argparse
from pathlib import Path
from typing import Any

from tabtree.cli import many_runs
from tabtree.cli.values import parse_overrides
from tabtree.runs.config_files import default_workdir


def register(commands: Any) -> None:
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
        help="a minute or two with no download; under 45 minutes on 2 cores (the default); or all",
    )
    add("--workdir", metavar="DIR", type=Path, help="default: runs/NAME/BUDGET")
    add(
        "--only",
        metavar="TEXT",
        action="append",
        default=[],
        help="only this data set or method, in any case; may be repeated",
    )
    many_runs.add_dry_run_flags(parser)
    many_runs.add_run_flags(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> int:
    overrides = parse_overrides(options.overrides)

    from tabtree.runs.tables.reproduce import Reproduction

    usual = f"{Path(options.name).stem}/{options.budget}"
    folder = options.workdir or default_workdir(usual, overrides)
    reproduction = Reproduction.of(options.name, options.budget, folder, options.only, overrides)
    return many_runs.carry_out(reproduction, options, folder)
