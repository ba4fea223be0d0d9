"""`tabtree reproduce`."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from tabtree.cli import process
from tabtree.cli.printing import print_table
from tabtree.cli.values import parse_pairs
from tabtree.errors import InputError


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="run an experiment and print its table",
        description="Runs one table's protocol. Run the same command again to resume it.",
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
    add("--dry-run", action="store_true", help="list the runs, and do nothing")
    add("--force", action="store_true", help="train every run afresh")
    add("--refresh", action="store_true", help="train afresh the runs whose code has changed")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", metavar="N", type=int, help="default: one per GPU, or per core up to 8")
    add("--slurm", metavar="NAME=VALUE", nargs="*", help="as in --slurm partition=gpu gres=gpu:1")
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> int:
    if options.workers is not None and options.workers < 1:
        raise InputError("--workers must be at least 1.")
    slurm_options = parse_pairs(options.slurm or [], "--slurm", "partition=gpu")

    from tabtree.runs.reproduction import local, slurm
    from tabtree.runs.reproduction.reproduce import Reproduction

    folder = options.workdir or Path("runs", Path(options.name).stem, options.budget)
    reproduction = Reproduction.of(options.name, options.budget, folder)
    if options.dry_run:
        print_table(list(reproduction.listing()))
        return 0

    executor: Any = partial(local.in_processes, n_workers=options.workers)
    if options.slurm is not None:
        executor = partial(slurm.on_slurm, executor=slurm.connect(folder / "slurm", slurm_options))
    print(f"Folder: {folder}", file=sys.stderr)
    again: Any = "all" if options.force else "stale" if options.refresh else "none"
    table, n_failures = reproduction.run(partial(executor, prepare=process.prepare_worker), again)
    print(table, end="")
    if n_failures:
        print(f"error: {n_failures} failed. The same command tries them again.", file=sys.stderr)
    return int(n_failures > 0)
