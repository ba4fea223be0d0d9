"""Estimators by name, and opening a model file as what was saved."""

import os
from typing import Any

from tabtree.core.trained_model import TrainedModel
from tabtree.errors import InputError
from tabtree.estimators import graphs, networks, tables
from tabtree.estimators.base import Estimator

ESTIMATORS: dict[str, type[Estimator]] = {
    name: value
    for module in (tables, graphs, networks)
    for name, value in vars(module).items()
    if isinstance(value, type) and "_model_name" in vars(value)
}


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a model file. It runs no code that the file names.

    An estimator's file gives that estimator, and a run's file gives a `TrainedModel`.
    """
    model = TrainedModel.load(path)
    try:
        estimator = ESTIMATORS.get(model.notes.get("estimator", {}).get("class"))
        return model if estimator is None else estimator._around(model)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged model file: {error!r}.") from error
