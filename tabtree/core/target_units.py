"""Fits the targets' encoding on the scale that the model's loss asks for."""

import dataclasses

import numpy as np

from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.targets import TargetEncoder, Targets
from tabtree.errors import InputError
from tabtree.training.config import ModelConfig
from tabtree.training.tasks import TASKS


def fit_target_encoder(config: ModelConfig, task: TaskKind, targets: Targets) -> TargetEncoder:
    """Returns the encoder of these training targets.

    Regression targets are standardised, unless a named loss gives them its own `units`.

    Raises:
        InputError: If the targets are classes or labels, and the loss is one for regression.
    """
    loss = config.named_loss
    if loss is not None and TASKS[task].gives_probabilities:
        raise InputError(
            f"The loss {vars(config)['loss']!r} is for regression, but the task is {task}. If the "
            "targets are numbers, use a regressor, or choose the task 'regression'."
        )
    encoder = TargetEncoder.fit(task, targets)
    if loss is None:
        return encoder
    # The loss sees targets that are scaled already, so that huge ones cannot overflow.
    if loss.has_log_link:  # it must see their zeros as zeros
        sizes = np.hypot(encoder.centre, encoder.spread)
        encoder = _with_units(encoder, np.zeros_like(sizes), sizes)
    columns = encoder.encode(targets).astype(np.float64).T
    centres, spreads = np.transpose([loss.units(column[~np.isnan(column)]) for column in columns])
    return _with_units(encoder, encoder.centre + centres * encoder.spread, spreads * encoder.spread)


def _with_units(encoder: TargetEncoder, centres: np.ndarray, spreads: np.ndarray) -> TargetEncoder:
    """An encoder holds a tuple of each for several targets, and a float for one."""
    centre, spread = tuple(np.ravel(centres).tolist()), tuple(np.ravel(spreads).tolist())
    if encoder.kind == "multioutput":
        return dataclasses.replace(encoder, centre=centre, spread=spread)
    return dataclasses.replace(encoder, centre=centre[0], spread=spread[0])
