"""All that a model outside the package may rely on. `docs/contract.md` shows it in use."""

import jax

from tabtree._utils.settings import settings
from tabtree.core.contract import Fitted
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.layers.sowing import MUTABLE_IN_TRAINING, training_progress
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

__all__ = [
    "MUTABLE_IN_TRAINING",
    "Batch",
    "Fitted",
    "ModelConfig",
    "Objective",
    "Problem",
    "Tracker",
    "TrainConfig",
    "dense_features",
    "initialise",
    "settings",
    "to_outputs",
    "train",
    "training_progress",
    "weighted_loss",
]


def weighted_loss(
    task: Task, logits: jax.Array, targets: jax.Array, weights: jax.Array
) -> jax.Array:
    """Returns a batch's loss: the setting `loss` if it is given, or else the task's usual one.

    Args:
        task: The problem's task.
        logits: The network's outputs, [rows, task.n_outputs].
        targets: The batch's targets.
        weights: The batch's weights, which are shaped like its targets.

    Returns:
        Σ weights × losses, a scalar. With a `Batch`'s weights that is the mean loss.
    """
    return task.loss(logits, targets, weights)


def to_outputs(task: Task, logits: jax.Array) -> jax.Array:
    """Turns a network's logits into what `Objective.outputs` must return.

    Args:
        task: The problem's task.
        logits: The network's outputs, [rows, task.n_outputs].

    Returns:
        Probabilities, or for regression the standardised values themselves, in the same shape.
    """
    return task.outputs(logits)
