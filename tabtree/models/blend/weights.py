"""Choosing the members' weights from their predictions of held-out rows.

The weights w are not negative, sum to one, and minimise

    L(Σ w_m ŷ_m)  −  Σ w_m² V_m  +  κ ‖w − 1/M‖² / n

L is the mean loss on the n held-out rows. Each of those is predicted by one model of a member's
bag, but new rows get the mean of all, which is better by V_m: the loss that the models'
disagreement costs. Without that term a network, whose models differ much, would get too little
weight. The last term keeps few rows from choosing far from equal weights.
"""

import numpy as np
import scipy.optimize

from tabtree.training.problem import Rows
from tabtree.training.tasks import Task

MIN_WEIGHT = 0.01  # a member that the held-out rows alone give less is dropped
_PULL = 8.0  # κ, in nats of all rows' loss


def choose_weights(task: Task, rows: Rows, outputs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Returns the members' weights [members], with zero for each that adds nothing.

    Args:
        task: The task, with its loss.
        rows: The held-out rows' targets and weights.
        outputs: What each member predicted for them, [members, rows, outputs].
        gains: V from `bagging_gains`, [members].
    """
    weights = np.zeros(len(outputs))
    is_usable = np.isfinite(outputs).all(axis=(1, 2))
    weights[is_usable] = _minimise(task, rows, outputs[is_usable], gains[is_usable], pull=0)
    is_kept = weights >= min(MIN_WEIGHT, weights.max())
    weights[~is_kept] = 0
    weights[is_kept] = _minimise(task, rows, outputs[is_kept], gains[is_kept], _PULL)
    return weights


def bagging_gains(task: Task, outputs: np.ndarray, has_trained: np.ndarray) -> np.ndarray:
    """Returns V [members]: to second order, a model's loss less that of the mean of its bag.

    That is the variance among the models times half the loss's curvature. It needs no targets. No
    row is new to two models, so it is measured among those that trained on each row, where they
    agree more than on new rows. Under a loss that the user chose, it is taken as zero.

    Args:
        task: The task.
        outputs: Each model's predictions of some training rows, [members, folds, rows, outputs].
        has_trained: Whether each fold's models trained on each of them, [folds, rows].
    """
    if task.custom_loss is not None or task.named_loss is not None:
        return np.zeros(len(outputs))
    is_skipped = np.broadcast_to(~has_trained[..., None] | ~np.isfinite(outputs), outputs.shape)
    by_model = np.ma.array(outputs, np.float64, mask=is_skipped)
    variances = by_model.var(axis=1)  # [members, rows, outputs]
    if not task.gives_probabilities:
        return variances.mean(axis=(1, 2)).filled(0)
    probs = by_model.mean(axis=(0, 1)).clip(1e-4, 1 - 1e-4)
    if task.has_labels:
        return (variances / (2 * probs * (1 - probs))).mean(axis=(1, 2)).filled(0)
    return (variances / (2 * probs)).sum(axis=2).mean(axis=1).filled(0)


def _minimise(
    task: Task, rows: Rows, outputs: np.ndarray, gains: np.ndarray, pull: float
) -> np.ndarray:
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
        penalty = pull * nat * np.square(weights - equal).sum() / n_rows
        return (loss(weights) - np.square(weights) @ gains + penalty) / scale

    result = scipy.optimize.minimize(
        cost,
        equal,
        method="SLSQP",
        bounds=[(0, 1)] * len(equal),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"eps": 1e-3, "ftol": 1e-8},  # a user's loss is computed in float32
    )
    return result.x.clip(0) / result.x.clip(0).sum()
