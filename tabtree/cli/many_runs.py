"""What `reproduce`, `sweep` and `tune` share: where their runs go, and which are done again."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tabtree.cli import process
from tabtree.cli.printing import print_table
from tabtree.cli.values import count, parse_pairs
from tabtree.errors import InputError

_COST_NOTE = (
    "Times are for one worker and no stacks. Where a model has finished runs on a data set they "
    "follow those.\nOtherwise they are a guess for one CPU core, blind to the size of the data."
)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--force", action="store_true", help="train every run afresh")
    add("--refresh", action="store_true", help="train afresh the runs whose code has changed")
    add(
        "--stack",
        metavar="N",
        type=count,
        help="train up to N runs in one program; default: by the device's memory",
    )
    process.add_deterministic_flag(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", metavar="N", type=count, help="default: one per GPU, or per core up to 8")
    add("--slurm", metavar="NAME=VALUE", nargs="*", help="as in --slurm partition=gpu gres=gpu:1")
    parser.set_defaults(overrides=[])


def add_dry_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="count the runs and guess their time; do nothing")
    add("--list", action="store_true", help="a dry run that lists every run")


@contextlib.contextmanager
def executor(options: argparse.Namespace, folder: Path) -> Iterator[Any]:
    from tabtree.runs.execution import local, slurm

    if folder.exists() and not folder.is_dir():
        raise InputError(f"The folder {folder} is a file.")
    print(f"Folder: {folder}", file=sys.stderr)
    shared: Any = {"stack": options.stack, "prepare": process.prepare_worker}
    if options.slurm is None:
        with contextlib.closing(local.Pool(options.workers, **shared)) as pool:
            yield pool
    else:
        cluster = slurm.connect(
            folder / "slurm", parse_pairs(options.slurm, "--slurm", "partition=gpu")
        )
        yield partial(slurm.on_slurm, executor=cluster, **shared)


def again(options: argparse.Namespace) -> Any:
    return "all" if options.force else "stale" if options.refresh else "none"


def carry_out(reproduction: Any, options: argparse.Namespace, folder: Path) -> int:
    """Prints its table, or under a dry run its plan. Returns the exit code."""
    if options.list:
        print_table(list(reproduction.listing()))
        return 0
    if options.dry_run:
        print_table(reproduction.counts())
        print(_COST_NOTE, file=sys.stderr)
        return 0
    with executor(options, folder) as execute:
        table, n_failures = reproduction.run(execute, again(options))
    print(table, end="")
    if n_failures:
        print(f"error: {n_failures} failed. The same command tries them again.", file=sys.stderr)
    return int(n_failures > 0)
