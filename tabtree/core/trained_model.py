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
import pandas as pd

from tabtree._utils.names import Name
from tabtree.core import bags, model_file
from tabtree.core.calibration import Calibration
from tabtree.core.contract import Fitted, check_names, custom_loss, find_model
from tabtree.data.dataset import count_rows, from_polars, take_rows
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.layout import Arrays, Encoder, TaskKind
from tabtree.data.encoding.preprocessing import fit_encoder
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.encoding.targets import TargetEncoder
from tabtree.data.examples import Examples, checked_weights, require_same_length
from tabtree.data.smiles import as_molecules, smiles_in
from tabtree.errors import InputError, listing
from tabtree.explain import effects, shapley
from tabtree.training.compilations import note_fit
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.scoring.metrics import BUILTIN_METRICS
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
    calibration: Calibration = dataclasses.field(default_factory=Calibration)
    background: Arrays = dataclasses.field(default_factory=dict)  # see `effects.background_of`

    @property
    def fitted(self) -> Fitted[Any]:
        task = TASKS[self.target_encoder.kind](self.target_encoder.n_outputs)
        return Fitted(self.config, task, self.encoder.layout, self.variables)

    @property
    def bags(self) -> list[Self]:
        """The models that a bag averages, without its calibration. Of no bag, only itself."""
        if not bags.is_bag(self.config):
            return [self]
        alone = dataclasses.replace(self, calibration=Calibration())
        return [
            dataclasses.replace(alone, config=own.config, variables=own.variables)
            for own in bags.members_of(self.fitted)
        ]

    @property
    def classes_(self) -> np.ndarray:
        """What each column of `predict_proba` stands for."""
        return self.target_encoder.labels

    @property
    def feature_names(self) -> list[str]:
        """The columns that the model uses: numbers, parts of dates, and then categories."""
        return self.encoder.feature_names

    @property
    def input_names(self) -> list[str]:
        """All the columns that training was given, in its order."""
        if isinstance(self.encoder, TableEncoder):
            return self.encoder.input_names
        return self.feature_names

    def by_column(self, by_feature: Any) -> pd.Series:
        """Adds up values for `feature_names`, so that a date's parts count as their column."""
        names = getattr(self.encoder, "source_names", self.feature_names)
        return pd.Series(np.asarray(by_feature), names).groupby(level=0, sort=False).sum()

    def predict(self, inputs: Any) -> np.ndarray:
        return self.target_encoder.decode(self.outputs(inputs))

    def predict_proba(self, inputs: Any) -> np.ndarray:
        if not self.fitted.task.gives_probabilities:
            raise InputError("A regression model gives no probabilities.")
        return self.outputs(inputs)

    def predict_interval(self, inputs: Any, coverage: float = 0.9) -> np.ndarray:
        """[rows, 2], or for several targets [rows, targets, 2]: the lower and the upper end."""
        if self.fitted.task.gives_probabilities:
            raise InputError("Intervals are for regression. A classifier has `predict_proba`.")
        radius, outputs = self.calibration.radius(coverage), self.outputs(inputs)
        ends = [self.target_encoder.decode(outputs + side * radius) for side in (-1, 1)]
        return np.stack(ends, axis=-1)

    def attributions(self, inputs: Any, background: Any = None) -> Any:
        """Each column's signed part in each prediction: see `shapley.Attributions`."""
        return shapley.attributions(self, inputs, background).for_shap()

    def embed(self, inputs: Any) -> np.ndarray:
        """[rows, width]: the representation that the model's head reads; a bag's side by side."""
        if (embed := getattr(find_model(self.name), "embed", None)) is None:
            raise InputError(f"The model {self.name!r} has no `embed`.")
        members = bags.members_of(self.fitted)
        return self.map_encoded(lambda rows: np.hstack([embed(m, rows) for m in members]), inputs)

    def evaluate(self, inputs: Any, targets: Any, metrics: Iterable[str] = ()) -> dict[str, float]:
        """The task's scores, and those of scikit-learn's `metrics` that these rows define."""
        outputs = self.outputs(inputs)
        require_same_length(Examples(outputs, targets))
        return self.score_outputs(outputs, targets, metrics)

    def score_outputs(
        self,
        outputs: np.ndarray,
        targets: Any,
        metrics: Iterable[str] = (),
        weights: np.ndarray | None = None,
    ) -> dict[str, float]:
        encoder, fitted = self.target_encoder, self.fitted
        rows, units = Rows(None, encoder.encode(targets), weights), (encoder.spread, encoder.centre)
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

    def require(self, name: str, takes_bags: bool = False) -> None:
        """For a tool that works on one model only."""
        if self.name != name:
            raise InputError(f"This needs a {name!r} model, but got a {self.name!r} one.")
        if bags.is_bag(self.config) and not takes_bags:
            raise InputError(
                f"This works on one model, but got a bag of {self.config.n_bags}. Give it one of "
                "the model's `bags`."
            )

    def with_variables(self, variables: Variables) -> Self:
        return dataclasses.replace(self, variables=jax.tree.map(np.asarray, variables))

    def predict_encoded(self, encoded: Any) -> np.ndarray:
        """[rows, outputs]: probabilities, or standardised values."""
        fitted = self.fitted
        outputs = bags.predict(find_model(self.name), fitted, encoded)
        return self.calibration.apply(fitted.task, outputs)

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
        return self.readable_rows(inputs)[0]

    def readable_rows(self, inputs: Any) -> tuple[Any, np.ndarray | None]:
        """`as_rows`; and for SMILES, which could be read. The others are rows that stand in."""
        readable, inputs = None, from_polars(inputs)
        takes_graphs = isinstance(self.encoder, GraphEncoder)
        if (smiles := self.smiles_in(inputs)) is not None:
            inputs, kept = as_molecules(smiles, takes_graphs, keep_places=True)
            readable = np.isin(np.arange(len(smiles)), kept)
        return self.encoder.rows(inputs) if takes_graphs else inputs, readable  # type: ignore[attr-defined]

    def smiles_in(self, inputs: Any) -> list[Any] | None:
        """None unless this is a model of molecules, and the inputs are SMILES."""
        column = self.notes.get("source", {}).get("smiles")
        return smiles_in(from_polars(inputs), column) if column else None

    def outputs(self, inputs: Any) -> np.ndarray:
        """As `predict_encoded`. A molecule that cannot be read gets NaN."""
        rows, readable = self.readable_rows(inputs)
        outputs = self.map_encoded(self.predict_encoded, rows)
        return outputs if readable is None else np.where(readable[:, None], outputs, np.nan)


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
    config = config.for_rows(count_rows(train.targets))
    for examples in (train, validation):
        if examples is not None:
            require_same_length(examples)
    target_encoder = TargetEncoder.fit(task, train.targets if all_targets is None else all_targets)
    # Settings of the models that can use edges' values, or flags for gaps.
    extra = getattr(config, "edge_inputs", ()), bool(getattr(config, "expand_columns", False))
    encoder = fit_encoder(train.inputs, config.scaling, config.takes_graphs, *extra)

    def encode(examples: Examples) -> Rows:
        targets = target_encoder.encode(examples.targets)
        return Rows(encoder.encode(examples.inputs), targets, checked_weights(examples))

    problem = Problem(
        TASKS[task](target_encoder.n_outputs, custom_loss(config)),
        encoder.layout,
        encode(train),
        None if validation is None else encode(validation),
        target_encoder.spread,
        target_encoder.centre,
        (config.monitor,),
    )
    if problem.validation is not None and config.monitor not in BUILTIN_METRICS:
        # Says at once, and with the cause, if that metric does not suit the task.
        n_rows, n_outputs = len(problem.validation.targets), problem.task.n_outputs
        guesses = np.asarray(problem.task.outputs(jax.numpy.zeros((n_rows, n_outputs))))
        problem.score(guesses, problem.validation, strict=True)
    if config.calibrate and validation is None and not bags.is_bag(config):
        raise InputError("'calibrate' needs validation rows, or 'n_bags' above 1.")

    model, tracker = find_model(name), tracker or Tracker()
    fit: Callable[..., Variables] = partial(model.fit, **extras)
    if bags.is_bag(config):
        cuts = bags.cuts_of(train, config.n_bags, task == "classification", seed)  # type: ignore[attr-defined]
        variables, held_out = bags.fit(model, fit, config, problem, cuts, seed, tracker)
    else:
        variables, held_out = fit(config, problem, seed, tracker), None
    variables = jax.tree.map(np.asarray, variables)
    _note_kind(name, config, problem, variables)

    trained = TrainedModel(name, config, encoder, target_encoder, variables)
    is_wanted = config.calibrate or not problem.task.gives_probabilities
    if held_out is None and problem.validation and validation is not train and is_wanted:
        rows = problem.validation
        held_out = rows._replace(inputs=trained.predict_encoded(rows.inputs))
    return dataclasses.replace(
        trained,
        calibration=Calibration.fit(problem, held_out, config.calibrate),
        background=effects.background_of(problem.train.inputs, problem.layout, seed),
    )


def _note_kind(name: str, config: ModelConfig, problem: Problem, variables: Variables) -> None:
    """Tables of about one length share their programs."""
    one = variables["bags"]["0"] if bags.is_bag(config) else variables
    shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(one.get("params", one)))
    length = len(problem.train.targets).bit_length()
    note_fit((name, repr(config.compiled_in()), problem.layout, length, shapes))
