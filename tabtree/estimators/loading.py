"""Estimators by name, and opening a model file as what was saved."""

import os
from typing import Any

from tabtree.core.trained_model import TrainedModel
from tabtree.errors import InputError
from tabtree.estimators.blend import BlendClassifier, BlendRegressor
from tabtree.estimators.families import SINGLE_ESTIMATORS

ESTIMATORS = SINGLE_ESTIMATORS | {cls.__name__: cls for cls in (BlendClassifier, BlendRegressor)}


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a model file. It runs no code that the file names.

    Args:
        path: A file that an estimator's `save`, `tabtree fit` or `tabtree run` wrote, in this or
            any earlier release.

    Returns:
        The fitted estimator that was saved or, for a run's file, a `TrainedModel`.

    Raises:
        InputError: If the file is absent, damaged, foreign or of a newer format.

    Example:
        >>> import tempfile
        >>> import tabtree
        >>> graphs = [tabtree.Graph([(0, 1)], [[value], [0.0]]) for value in range(12)]
        >>> model = tabtree.TreeGRegressor(n_rounds=2).fit(graphs, list(range(12)))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.safetensors")
        ...     loaded = tabtree.load(f"{folder}/model.safetensors")
        >>> bool((loaded.predict(graphs) == model.predict(graphs)).all())
        True
    """
    model = TrainedModel.load(path)
    try:
        estimator = ESTIMATORS.get(model.notes.get("estimator", {}).get("class"))
        return model if estimator is None else estimator._around(model)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged model file: {error!r}.") from error
