"""Choosing the members' weights from their predictions of held-out rows.

The weights w are not negative, sum to one, and minimise

    L(Σ w_m ŷ_m)  +  κ ‖w − 1/M‖² / n

where L is the mean loss on the n held-out rows. The second term keeps few rows from choosing far
from equal weights.
"""

import numpy as np
import scipy.optimize

from tabtree.errors import InputError
from tabtree.training.problem import Rows
from tabtree.training.tasks import Task

MIN_WEIGHT = 0.03  # a member that gets less is dropped
_PULL = 8.0  # κ, in nats of all rows' loss


def choose_weights(task: Task, rows: Rows, outputs: np.ndarray) -> np.ndarray:
    """Returns the members' weights [members], with zero for each that adds nothing.

    Args:
        task: The task, with its loss.
        rows: The held-out rows' targets and weights.
        outputs: What each member predicted for them, [members, rows, outputs].
    """
    weights = np.zeros(len(outputs))
    is_usable = np.isfinite(outputs).all(axis=(1, 2))
    if not is_usable.any():
        raise InputError("No member of the blend gave finite predictions.")
    weights[is_usable] = _minimise(task, rows, outputs[is_usable])
    is_kept = weights >= min(MIN_WEIGHT, weights.max())
    weights[~is_kept] = 0
    weights[is_kept] = _minimise(task, rows, outputs[is_kept])
    return weights


def _minimise(task: Task, rows: Rows, outputs: np.ndarray) -> np.ndarray:
    equal = np.full(len(outputs), 1 / len(outputs))
    row_weights = np.ones(len(rows.targets)) if rows.weights is None else rows.weights
    n_rows = row_weights.sum() ** 2 / np.square(row_weights).sum()  # as many as they are worth

    def loss(weights: np.ndarray) -> float:
        blended = np.tensordot(weights / weights.sum(), outputs, 1)
        if task.custom_loss is not None:
            return task.mean_loss(blended, rows.targets, row_weights)
        losses = np.ma.masked_invalid(task.losses_of_outputs(blended, rows.targets))
        return float(np.ma.average(losses, axis=0, weights=row_weights).mean())

    scale = abs(loss(equal))
    if len(outputs) == 1 or not scale > 0:
        return equal
    # A cross-entropy is in nats. Other losses become so as a squared error does under normal noise.
    nat = 1.0 if task.gives_probabilities else 2 * scale

    def cost(weights: np.ndarray) -> float:
        penalty = _PULL * nat * np.square(weights - equal).sum() / n_rows
        return (loss(weights) + penalty) / scale

    result = scipy.optimize.minimize(
        cost,
        equal,
        method="SLSQP",
        bounds=[(0, 1)] * len(equal),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"eps": 1e-3, "ftol": 1e-8},  # a user's loss is computed in float32
    )
    return result.x.clip(0) / result.x.clip(0).sum()
