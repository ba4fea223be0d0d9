"""The `tabtree` command. Results go to standard output; all else goes to standard error."""

import argparse
import os
import sys
from collections.abc import Sequence

import tabtree
from tabtree.cli import (
    compare_command,
    explain_command,
    export_command,
    fit_command,
    list_command,
    predict_command,
    process,
    reproduce_command,
    run_command,
    sweep_command,
    tune_command,
)
from tabtree.errors import DivergenceError, InputError

_COMMANDS = (
    fit_command,
    predict_command,
    explain_command,
    compare_command,
    export_command,
    run_command,
    sweep_command,
    tune_command,
    reproduce_command,
    list_command,
)


def make_parser() -> argparse.ArgumentParser:
    """Returns the parser of every command."""
    parser = argparse.ArgumentParser(
        prog="tabtree",
        description="Models that join decision trees with neural networks and graphs.",
    )
    parser.add_argument("--version", action="version", version=tabtree.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line, by default the process's own, and returns its exit code."""
    parser = make_parser()
    options, extra = parser.parse_known_args(arguments)
    if extra and "overrides" not in options:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    options.overrides = extra

    if getattr(options, "deterministic", False):
        process.make_deterministic()
    process.keep_freed_memory()
    process.show_warnings_plainly()
    process.escape_unprintable_text()
    try:
        code = options.execute(options)
        sys.stdout.flush()
        return code or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, DivergenceError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
    return 0
