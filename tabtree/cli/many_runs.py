"""What `reproduce`, `sweep` and `tune` share: where their runs go, and how they end."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tabtree.cli import process
from tabtree.cli.printing import print_table
from tabtree.cli.values import count, parse_pairs

if TYPE_CHECKING:
    from tabtree.runs.execution.jobs import Executor
    from tabtree.runs.execution.runner import Retrain
    from tabtree.runs.tables.report import Summary
    from tabtree.runs.tables.reproduce import Reproduction

_COST_NOTE = (
    "Times are for one worker. They follow the recorded and finished runs of the same settings on "
    "the same data set. A run that is in several tables is trained once."
)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that say which runs are trained again, and where runs are trained."""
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
    add(
        "--workers",
        metavar="N",
        type=count,
        help="default: one per GPU, or per core up to 8; several may share a GPU",
    )
    add("--slurm", metavar="NAME=VALUE", nargs="*", help="as in --slurm partition=gpu gres=gpu:1")
    parser.set_defaults(overrides=[])


def add_dry_run_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that show a plan in place of running it."""
    add = parser.add_argument
    add("--dry-run", action="store_true", help="count the runs and price them; do nothing")
    add("--list", action="store_true", help="a dry run that lists every run")


@contextlib.contextmanager
def executor(options: argparse.Namespace, folder: Path) -> Iterator[Executor]:
    """Yields the executor that the flags ask for: local workers, or a Slurm cluster."""
    from tabtree.runs.execution import local, slurm

    print(f"Folder: {folder}", file=sys.stderr)
    if options.slurm is None:
        pool = local.Pool(options.workers, options.stack, process.prepare_worker)
        with contextlib.closing(pool):
            yield pool
    else:
        sbatch_options = parse_pairs(options.slurm, "--slurm", "partition=gpu")
        cluster = slurm.connect(folder / "slurm", sbatch_options)
        yield partial(
            slurm.on_slurm, executor=cluster, stack=options.stack, prepare=process.prepare_worker
        )


def retrain(options: argparse.Namespace) -> Retrain:
    """Returns which runs with earlier work the flags ask to train afresh."""
    return "all" if options.force else "stale" if options.refresh else "none"


def carry_out(reproduction: Reproduction, options: argparse.Namespace, folder: Path) -> int:
    """Prints an experiment's table, or under a dry run its plan. Returns the exit code."""
    if options.list:
        print_table(list(reproduction.listing()))
        return 0
    if options.dry_run:
        print_table(reproduction.counts())
        print(_COST_NOTE, file=sys.stderr)
        return 0
    with executor(options, folder) as execute:
        summary = reproduction.run(execute, retrain(options))
    return print_summary(summary)


def print_summary(summary: Summary) -> int:
    """Prints a table. Returns the exit code: 1 if any run failed or any score is stale."""
    print(summary.text, end="")
    for line in summary.stale:
        print(f"error: {line}", file=sys.stderr)
    if summary.n_failures:
        message = f"{summary.n_failures} failed. The same command tries them again."
        print(f"error: {message}", file=sys.stderr)
    return 1 if summary.n_failures or summary.stale else 0
