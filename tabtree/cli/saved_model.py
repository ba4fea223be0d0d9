"""The model file that `predict`, `explain` and `export` open."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tabtree._utils.names import import_module

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


def add_saved_model(parser: argparse.ArgumentParser) -> None:
    """Adds the argument MODEL, and `--import` for the code that it needs."""
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a file from `tabtree fit`, `run` or `save`")
    add(
        "--import",
        dest="modules",
        metavar="MODULE",
        action="append",
        default=[],
        help="a module of yours that the model needs; a model file imports nothing by itself",
    )


def load_saved_model(options: argparse.Namespace) -> TrainedModel:
    """Imports the modules that `--import` names, and opens the model file."""
    from tabtree.core.trained_model import TrainedModel

    for module in options.modules:
        import_module("module", module, module)
    return TrainedModel.load(options.model)
