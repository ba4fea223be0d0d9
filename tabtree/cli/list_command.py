"""The command `tabtree list`, which names the models, configs, experiments and data sets."""

import argparse
import importlib
from pathlib import Path

from tabtree.cli.printing import print_table
from tabtree.cli.values import Commands
from tabtree.runs.config_files import config_paths, experiment_paths, summary


def register(commands: Commands) -> None:
    """Adds the command and its flags."""
    parser = commands.add_parser("list", help="list configs, data sets, experiments or models")
    parser.add_argument("what", nargs="?", choices=list(_LISTS), help="default: all of them")
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    """Prints one list, or all of them."""
    if options.what:
        print_table(_LISTS[options.what]())
        return
    sections = [(what, rows) for what, list_rows in _LISTS.items() if (rows := list_rows())]
    for number, (what, rows) in enumerate(sections):
        print(f"\n{what}:" if number else f"{what}:")
        print_table([["", *row] for row in rows])


def _folder(package: str) -> Path:
    return Path(importlib.import_module(package).__path__[0])


def _models() -> list[list[str]]:
    folders = {path.parent.name: path for path in _folder("tabtree.models").glob("*/__init__.py")}
    baselines = sorted(folders.pop("baselines").parent.glob("[!_]*.py"))
    paths = dict(sorted(folders.items())) | {path.stem: path for path in baselines}
    return [[name, summary(path)] for name, path in paths.items()]


def _configs() -> list[list[str]]:
    return [[name, summary(path)] for name, path in config_paths().items()]


def _experiments() -> list[list[str]]:
    return [[name, summary(path)] for name, path in experiment_paths().items()]


def _datasets() -> list[list[str]]:
    from tabtree.data.catalogue import entries, is_available

    return [
        [name, entry.task, "ready" if is_available(entry) else "absent", entry.credit]
        for name, entry in entries().items()
    ]


_LISTS = {
    "models": _models,
    "configs": _configs,
    "experiments": _experiments,
    "datasets": _datasets,
}
