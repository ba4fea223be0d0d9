"""Continuing from a fitted model: whether a fit can, and which rows it may then hold out.

The loop checks the network's own shapes.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tabtree.core.bags import MIN_FOLD_ROWS, n_members
from tabtree.core.calibration import Calibration
from tabtree.core.cross_fitting import MIN_VALIDATION_ROWS
from tabtree.core.learned_rows import LearnedRows, digests_of
from tabtree.data.encoding.layout import Inputs, TaskKind
from tabtree.data.encoding.molecule_rows import table_encoder_of
from tabtree.data.encoding.targets import Targets, require_complete
from tabtree.data.examples import Examples
from tabtree.data.holdout import Fold
from tabtree.data.smiles import Molecules
from tabtree.errors import InputError, listing
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.problem import Problem

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


def require_continuable(
    fitted: TrainedModel, name: str, config: ModelConfig, task: TaskKind, train: Examples
) -> None:
    """Raises an `InputError` that names the cause, unless a fit can continue from `fitted`.

    Args:
        fitted: The model whose variables and preprocessing are to be kept.
        name: The model to be fitted.
        config: Its settings.
        task: The task of the new targets.
        train: The new rows.
    """
    if not isinstance(config, TrainConfig):
        raise InputError(
            f"The model {name!r} cannot continue from a fitted one. Only a model that trains by "
            "gradient descent can."
        )
    before_and_now = {
        "model": (fitted.name, name),
        "task": (fitted.target_encoder.kind, task),
        "'n_bags'": (n_members(fitted.config), n_members(config)),
        "'scaling'": (fitted.config.scaling, config.scaling),
        "output function": (_output_function(fitted.config), _output_function(config)),
    }
    for what, (before, now) in before_and_now.items():
        if before != now:
            raise _refusal(f"its {what} is {before!r}, and not {now!r}")
    if new_columns := _new_columns(fitted, train.inputs):
        raise _refusal(f"it was fitted without the columns {listing(map(repr, new_columns))}")
    if new_labels := _new_labels(fitted, train.targets):
        what = "classes" if task == "classification" else "targets"
        raise _refusal(f"it was fitted without the {what} {listing(map(repr, new_labels))}")


def folds_after(fitted: TrainedModel | None, folds: list[Fold], problem: Problem) -> list[Fold]:
    """Returns folds in which no model holds out a row that it learned as part of `fitted`.

    Args:
        fitted: The model that the fit continues from, if any.
        folds: Those that a fresh fit would have.
        problem: The encoded rows.
    """
    if fitted is None or fitted.learned_rows is None or not len(folds[0][1]):
        return folds
    min_rows = MIN_FOLD_ROWS if len(folds) > 1 else MIN_VALIDATION_ROWS
    min_rows = min(min_rows, *(len(rows) for fold in folds for rows in fold))
    return fitted.learned_rows.continued_folds(folds, digests_of(problem.train.inputs), min_rows)


def learned_rows_after(
    fitted: TrainedModel | None,
    config: ModelConfig,
    trained_rows: list[np.ndarray],
    problem: Problem,
) -> LearnedRows | None:
    """Returns `TrainedModel.learned_rows`, which is None if no estimator could continue the fit.

    Args:
        fitted: The model that the fit continued from, if any.
        config: The fit's settings.
        trained_rows: For each model, the numbers of the training rows that it trained on.
        problem: The encoded rows.
    """
    if not isinstance(config, TrainConfig) or config.takes_graphs:
        return None
    earlier = None if fitted is None else fitted.learned_rows
    return LearnedRows.after_fit(digests_of(problem.train.inputs), trained_rows, earlier)


def calibration_after(fitted: TrainedModel, config: ModelConfig, empty: Calibration) -> Calibration:
    """Returns the calibration of a continued fit that had no rows to hold out: that of `fitted`.

    Args:
        fitted: The model that the fit continued from.
        config: The fit's settings.
        empty: What the fit itself found. It stands if the loss or `calibrate` has changed.
    """
    before = fitted.config
    if (before.named_loss, before.calibrate) != (config.named_loss, config.calibrate):
        return empty
    return dataclasses.replace(fitted.calibration, limits=empty.limits)


def _output_function(config: ModelConfig) -> str:
    loss = config.named_loss
    return "exp" if loss is not None and loss.has_log_link else "identity"


def _refusal(cause: str) -> InputError:
    return InputError(f"Cannot continue from the fitted model: {cause}. Fit a new one instead.")


def _new_columns(fitted: TrainedModel, inputs: Inputs) -> list[str]:
    """The encoder itself refuses absent columns, but would pass over further ones."""
    encoder = table_encoder_of(fitted.encoder)
    if isinstance(inputs, Molecules):
        inputs = inputs.table
    if not (isinstance(inputs, pd.DataFrame) and encoder is not None and encoder.named):
        return []
    known = {column.name for column in encoder.columns}
    return [str(name) for name in inputs.columns if str(name) not in known]


def _new_labels(fitted: TrainedModel, targets: Targets) -> list[object]:
    labels: list[object] = []
    if fitted.target_encoder.kind == "classification":
        labels = pd.unique(require_complete(targets)).tolist()
    elif isinstance(targets, pd.DataFrame) and not isinstance(targets.columns, pd.RangeIndex):
        labels = [str(name) for name in targets.columns]
    known = set(fitted.classes_.tolist())
    return [label for label in labels if label not in known]
