"""Whether a new fit can continue from a fitted model. The loop checks the network's own shapes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from tabtree.core.bags import n_members
from tabtree.data.encoding.layout import Inputs, TaskKind
from tabtree.data.encoding.molecule_rows import table_encoder_of
from tabtree.data.encoding.targets import Targets, require_complete
from tabtree.data.examples import Examples
from tabtree.data.smiles import Molecules
from tabtree.errors import InputError, listing
from tabtree.training.config import ModelConfig, TrainConfig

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
