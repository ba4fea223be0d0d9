"""A model together with its preprocessing: the user's values in, the user's labels out."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import scipy.sparse

from tabtree.data.dataset import count_rows, from_polars, take_rows
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.layout import Encoder, TaskKind
from tabtree.data.encoding.molecules import fingerprints_in
from tabtree.data.encoding.preprocessing import fit_encoder
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.encoding.targets import TargetEncoder
from tabtree.data.examples import Examples, checked_weights, require_same_length
from tabtree.errors import InputError, listing
from tabtree.models import model_file
from tabtree.models.contract import Fitted, check_names, find_model, own_loss
from tabtree.names import Name
from tabtree.training.compilations import note_fit
from tabtree.training.config import ModelConfig
from tabtree.training.metrics import OWN_METRICS
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import TASKS
from tabtree.training.tracking import Tracker

_ENCODED_VALUES = 2**23  # encoded at a time when predicting


@dataclass(frozen=True)
class TrainedModel:
    name: str
    config: Any
    encoder: Encoder
    target_encoder: TargetEncoder
    variables: Variables
    # JSON about where the model came from, such as an estimator's history.
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def fitted(self) -> Fitted[Any]:
        task = TASKS[self.target_encoder.kind](self.target_encoder.n_outputs)
        return Fitted(self.config, task, self.encoder.layout, self.variables)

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
            return self.encoder.input_names
        return self.feature_names

    def predict(self, inputs: Any) -> np.ndarray:
        return self.target_encoder.decode(self._outputs(inputs))

    def predict_proba(self, inputs: Any) -> np.ndarray:
        if not self.fitted.task.gives_probabilities:
            raise InputError("A regression model gives no probabilities.")
        return self._outputs(inputs)

    def embed(self, inputs: Any) -> np.ndarray:
        """[rows, width]: the representation that the model's head reads."""
        if (embed := getattr(find_model(self.name), "embed", None)) is None:
            raise InputError(f"The model {self.name!r} has no `embed`.")
        return self.map_encoded(partial(embed, self.fitted), inputs)

    def evaluate(self, inputs: Any, targets: Any, metrics: Iterable[str] = ()) -> dict[str, float]:
        """The task's scores, and those of scikit-learn's `metrics` that these rows define."""
        inputs = self.as_rows(inputs)
        require_same_length(Examples(inputs, targets))
        return self.score_outputs(self._outputs(inputs), targets, metrics)

    def score_outputs(
        self, outputs: np.ndarray, targets: Any, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        encoder, fitted = self.target_encoder, self.fitted
        rows, units = Rows(None, encoder.encode(targets)), (encoder.spread, encoder.centre)
        problem = Problem(
            fitted.task, fitted.layout, rows, None, *units, tuple(map(Name.of, metrics))
        )
        return problem.score(outputs, rows, strict=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.write(Path(path), **vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a model file. It runs no code that the file names."""
        return cls(*model_file.read(Path(path)))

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
        if column := self._smiles_column:
            return fingerprints_in(from_polars(inputs), column)
        return from_polars(inputs)

    @property
    def _smiles_column(self) -> str | None:
        return self.notes.get("source", {}).get("smiles")

    def _outputs(self, inputs: Any) -> np.ndarray:
        model, fitted, rows = find_model(self.name), self.fitted, self.as_rows(inputs)
        outputs = self.map_encoded(lambda encoded: model.predict(fitted, encoded), rows)
        if self._smiles_column and scipy.sparse.issparse(rows):
            outputs[np.isnan(np.ravel(rows.sum(axis=1)))] = np.nan  # molecules that cannot be read
        return outputs


def fit_model(
    name: str,
    config: ModelConfig,
    task: TaskKind,
    train: Examples,
    validation: Examples | None = None,
    seed: int = 0,
    tracker: Tracker | None = None,
    all_targets: Any = None,
    **extras: Any,
) -> TrainedModel:
    """Fits the preprocessing on training rows alone, then the model. Its `fit` gets `extras`.

    `all_targets` name the classes, if the training rows may lack some.
    """
    if task not in config.tasks:
        raise InputError(f"The model {name!r} does {listing(config.tasks)}, but not {task}.")
    check_names(config)
    for examples in (train, validation):
        if examples is not None:
            require_same_length(examples)
    target_encoder = TargetEncoder.fit(task, train.targets if all_targets is None else all_targets)
    edge_inputs = getattr(config, "edge_inputs", ())  # a setting of the models that can use them
    encoder = fit_encoder(train.inputs, config.scaling, config.takes_graphs, edge_inputs)

    def encode(examples: Examples) -> Rows:
        targets = target_encoder.encode(examples.targets)
        return Rows(encoder.encode(examples.inputs), targets, checked_weights(examples))

    problem = Problem(
        TASKS[task](target_encoder.n_outputs, own_loss(config)),
        encoder.layout,
        encode(train),
        None if validation is None else encode(validation),
        target_encoder.spread,
        target_encoder.centre,
        (config.monitor,),
    )
    if problem.validation is not None and config.monitor not in OWN_METRICS:
        # Says at once, and with the cause, if that metric does not suit the task.
        n_rows, n_outputs = len(problem.validation.targets), problem.task.n_outputs
        guesses = np.asarray(problem.task.outputs(jax.numpy.zeros((n_rows, n_outputs))))
        problem.score(guesses, problem.validation, strict=True)
    variables = find_model(name).fit(config, problem, seed, tracker or Tracker(), **extras)
    shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(variables))
    settings = name, repr(config.compiled_in())
    note_fit((settings, encoder.kind, problem.layout, len(problem.train.targets), shapes))
    return TrainedModel(name, config, encoder, target_encoder, jax.tree.map(np.asarray, variables))
