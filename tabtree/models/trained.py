"""A model together with its preprocessing: the user's values in, the user's labels out."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from tabtree.data.dataset import count_rows, from_polars, take_rows
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.layout import Encoder, TaskKind
from tabtree.data.encoding.preprocessing import fit_encoder
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.encoding.targets import TargetEncoder, complete
from tabtree.errors import InputError, listing
from tabtree.models.contract import Fitted, find_model
from tabtree.training import metrics
from tabtree.training.compilations import note_fit
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tracking import Tracker

_ENCODED_VALUES = 2**23  # encoded at a time when predicting


class Examples(NamedTuple):
    """Rows as the user has them."""

    inputs: Any
    targets: Any
    weights: Any = None

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(None if part is None else take_rows(part, rows) for part in self))


@dataclass(frozen=True)
class TrainedModel:
    name: str
    config: Any
    encoder: Encoder
    target_encoder: TargetEncoder
    variables: Variables
    # JSON that predictions do not depend on, such as an estimator's history.
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def fitted(self) -> Fitted[Any]:
        return Fitted(self.config, self.target_encoder.task, self.encoder.layout, self.variables)

    @property
    def classes_(self) -> np.ndarray:
        """What each column of `predict_proba` stands for."""
        return self.target_encoder.labels

    @property
    def feature_names(self) -> list[str]:
        """The columns that the model uses: the numeric ones, then the categorical ones."""
        return self.encoder.feature_names

    @property
    def input_names(self) -> list[str]:
        """All the columns that training was given, in its order."""
        if isinstance(self.encoder, TableEncoder):
            return [column.name for column in self.encoder.columns]
        return self.feature_names

    def predict(self, inputs: Any) -> np.ndarray:
        return self.target_encoder.decode(self._outputs(inputs))

    def predict_proba(self, inputs: Any) -> np.ndarray:
        if self.target_encoder.kind == "regression":
            raise InputError("A regression model gives no probabilities.")
        return self._outputs(inputs)

    def evaluate(self, inputs: Any, targets: Any) -> dict[str, float]:
        inputs = self.as_rows(inputs)
        _require_same_length(Examples(inputs, targets))
        rows = Rows(None, self.target_encoder.encode(targets))
        spread = self.target_encoder.spread
        return metrics.score(self.target_encoder.task, self._outputs(inputs), rows, spread)

    def save(self, path: str | os.PathLike[str]) -> None:
        from tabtree.models.model_file import save

        save(self, path)

    def require(self, name: str) -> None:
        """For a tool that works on one model only."""
        if self.name != name:
            raise InputError(f"This needs a {name!r} model, but got a {self.name!r} one.")

    def with_variables(self, variables: Variables) -> Self:
        return dataclasses.replace(self, variables=jax.tree.map(np.asarray, variables))

    def map_encoded(self, function: Callable[[Any], np.ndarray], inputs: Any) -> np.ndarray:
        """`function` over the encoded inputs, a bounded number of rows at a time."""
        inputs = self.as_rows(inputs)
        n_rows = count_rows(inputs)
        if n_rows == 0:
            raise InputError("There are no rows to predict.")
        size = max(1, _ENCODED_VALUES // max(self.encoder.layout.n_columns, 1) // 1024) * 1024
        parts = (take_rows(inputs, slice(start, start + size)) for start in range(0, n_rows, size))
        return np.concatenate([function(self.encoder.encode(part)) for part in parts])

    def as_rows(self, inputs: Any) -> Any:
        """The inputs in a form that `count_rows` and `take_rows` accept."""
        if isinstance(self.encoder, GraphEncoder):
            return self.encoder.rows(inputs)
        return from_polars(inputs)

    def _outputs(self, inputs: Any) -> np.ndarray:
        model, fitted = find_model(self.name), self.fitted
        return self.map_encoded(lambda encoded: model.predict(fitted, encoded), inputs)


def fit_model(
    name: str,
    config: ModelConfig,
    task: TaskKind,
    train: Examples,
    validation: Examples | None = None,
    seed: int = 0,
    tracker: Tracker | None = None,
    **extras: Any,
) -> TrainedModel:
    """Fits the preprocessing on training rows alone, then the model. Its `fit` gets `extras`."""
    if task not in config.tasks:
        raise InputError(f"The model {name!r} does {listing(config.tasks)}, but not {task}.")
    for examples in (train, validation):
        if examples is not None:
            _require_same_length(examples)
    target_encoder = TargetEncoder.fit(task, train.targets)
    edge_inputs = getattr(config, "edge_inputs", ())  # a setting of the models that can use them
    encoder = fit_encoder(train.inputs, config.scaling, config.takes_graphs, edge_inputs)

    def encode(examples: Examples) -> Rows:
        targets = target_encoder.encode(examples.targets)
        return Rows(encoder.encode(examples.inputs), targets, _checked_weights(examples))

    problem = Problem(
        target_encoder.task,
        encoder.layout,
        encode(train),
        None if validation is None else encode(validation),
        target_encoder.spread,
    )
    variables = find_model(name).fit(config, problem, seed, tracker or Tracker(), **extras)
    shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(variables))
    note_fit((repr(config), encoder.kind, problem.layout, len(problem.train.targets), shapes))
    return TrainedModel(name, config, encoder, target_encoder, jax.tree.map(np.asarray, variables))


def checked(examples: Examples) -> Examples:
    """With one target per row, and none missing, as an array; and the weights as floats."""
    _require_same_length(examples)
    return Examples(examples.inputs, complete(examples.targets), _checked_weights(examples))


def _require_same_length(examples: Examples) -> None:
    n_rows, n_targets = count_rows(examples.inputs), count_rows(examples.targets)
    if n_rows != n_targets:
        raise InputError(f"There are {n_rows} rows but {n_targets} targets.")
    if n_rows == 0:
        raise InputError("There are no rows.")


def _checked_weights(examples: Examples) -> np.ndarray | None:
    if examples.weights is None:
        return None
    weights, n_rows = np.asarray(examples.weights, np.float64), count_rows(examples.targets)
    if weights.shape != (n_rows,):
        raise InputError(f"There are {n_rows} rows, but the weights have shape {weights.shape}.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError("Sample weights must be finite, not negative, and not all zero.")
    return weights
