"""A model together with its preprocessing: the user's values in, the user's labels out.

`fit_model` makes one. The estimators, `tabtree fit` and `tabtree run` all go through it.
"""

import dataclasses
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabtree._utils.names import Name
from tabtree.core import bags, model_file
from tabtree.core.calibration import Calibration, HeldOut, blocks_of
from tabtree.core.contract import Fitted, check_names, custom_loss, find_model
from tabtree.core.cross_fitting import CrossFit, choose_folds
from tabtree.core.scores import ALL_SCORES, printed_scores
from tabtree.core.warm_start import require_continuable
from tabtree.data.dataset import count_rows, from_polars, take_rows
from tabtree.data.encoding.layout import Arrays, Encoded, Encoder, Inputs, TaskKind
from tabtree.data.encoding.molecule_rows import rows_for
from tabtree.data.encoding.preprocessing import fit_encoder
from tabtree.data.encoding.targets import TargetEncoder, Targets
from tabtree.data.examples import Examples, checked_weights, require_same_length
from tabtree.errors import InputError, listing
from tabtree.explain import effects, shapley
from tabtree.training.compilations import note_fit
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.scoring.metrics import BUILTIN_METRICS
from tabtree.training.tasks import TASKS
from tabtree.training.tracking import Tracker

_MAX_ENCODED_VALUES = 2**23  # at a time, when predicting


@dataclass(frozen=True)
class TrainedModel:
    """A fitted model with its preprocessing, as a model file holds it.

    It is an estimator's `model_`, and what `tabtree.load` returns for the file of a run. It matches
    a table's columns by name, in any order.

    Attributes:
        name: The model's name, such as "dofen", or the dotted name of a user's.
        config: Its settings.
        encoder: Turns the user's inputs into arrays.
        target_encoder: Turns targets into class numbers or standardised values, and back.
        variables: All that was learned or drawn at random, as nested dictionaries of arrays.
        notes: JSON about where the model came from, such as an estimator's history.
        calibration: Corrects the probabilities, or gives the intervals.
        background: Encoded rows, shuffled column by column, that attributions start from.
        held_out_by: For a bag that was fitted once, int [training rows]: the number of the model
            that did not train on each row, or −1. It is not saved.
    """

    name: str
    config: Any
    encoder: Encoder
    target_encoder: TargetEncoder
    variables: Variables
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    calibration: Calibration = dataclasses.field(default_factory=Calibration)
    background: Arrays = dataclasses.field(default_factory=dict)
    held_out_by: np.ndarray | None = dataclasses.field(default=None, repr=False)

    @property
    def fitted(self) -> Fitted[Any]:
        """What the model's own `predict` takes."""
        task = TASKS[self.target_encoder.kind](self.target_encoder.n_outputs)
        return Fitted(self.config, task, self.encoder.layout, self.variables)

    @property
    def bags(self) -> list[Self]:
        """The models that a bag averages, without its calibration. Of no bag, only itself."""
        if not bags.is_bag(self.config):
            return [self]
        plain = dataclasses.replace(self, calibration=Calibration(), held_out_by=None)
        return [
            dataclasses.replace(plain, config=member.config, variables=member.variables)
            for member in bags.members_of(self.fitted)
        ]

    @property
    def classes_(self) -> np.ndarray:
        """The class, or the label's name, that each column of `predict_proba` stands for."""
        return self.target_encoder.labels

    @property
    def feature_names(self) -> list[str]:
        """The columns that the model uses: numbers, parts of dates, and then categories."""
        return self.encoder.feature_names

    @property
    def input_names(self) -> list[str]:
        """All the columns that training was given, in its order."""
        return getattr(self.encoder, "input_names", None) or self.feature_names

    def by_column(self, by_feature: ArrayLike) -> pd.Series:
        """Adds up a value for each of `feature_names`, so that a date's parts count as the date."""
        names = getattr(self.encoder, "source_names", self.feature_names)
        return pd.Series(np.asarray(by_feature), names).groupby(level=0, sort=False).sum()

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Predicts each row's class or value.

        Args:
            inputs: Rows of the kind that the model was fitted on.

        Returns:
            [rows], or for several targets [rows, targets], in the user's own labels or units.
        """
        return self.target_encoder.decode(self.outputs(inputs))

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        """Predicts the probability of each class or label.

        Args:
            inputs: Rows of the kind that the model was fitted on.

        Returns:
            [rows, classes], in the order of `classes_`.
        """
        if not self.fitted.task.gives_probabilities:
            raise InputError("A regression model gives no probabilities.")
        return self.outputs(inputs)

    def predict_interval(self, inputs: Inputs, coverage: float = 0.9) -> np.ndarray:
        """Predicts a conformal interval for each row, whose width and skew depend on the row.

        Args:
            inputs: Rows of the kind that the model was fitted on.
            coverage: The share of new rows' targets that should lie between the ends.

        Returns:
            [rows, 2], or for several targets [rows, targets, 2]: the lower and the upper end.
        """
        if self.fitted.task.gives_probabilities:
            raise InputError("Intervals are for regression. A classifier has `predict_proba`.")

        def standardised_ends(encoded: Encoded) -> np.ndarray:
            return self.calibration.interval(self.predict_encoded(encoded), encoded, coverage)

        lower_and_upper = np.moveaxis(self._map_readable(standardised_ends, inputs), -1, 0)
        ends = np.stack([self.target_encoder.decode(end) for end in lower_and_upper], axis=-1)
        if (limits := self.calibration.limits) is None:
            return ends
        return ends.clip(limits[:, :1], limits[:, 1:])

    def attributions(self, inputs: Inputs, background: Inputs | None = None) -> Any:
        """Returns each column's signed part in each prediction, as Shapley values.

        Args:
            inputs: The rows to explain.
            background: Rows that stand in for the columns left out. By default the model's own.

        Returns:
            A `shap.Explanation` if shap is installed, and otherwise `shapley.Attributions`.
        """
        return shapley.attributions(self, inputs, background).for_shap()

    def embed(self, inputs: Inputs) -> np.ndarray:
        """Returns the representation that the model's head reads.

        Args:
            inputs: Rows of the kind that the model was fitted on.

        Returns:
            [rows, width]. The embeddings of a bag's models lie side by side.
        """
        embed = getattr(find_model(self.name), "embed", None)
        if embed is None:
            raise InputError(f"The model {self.name!r} has no `embed`.")
        members = bags.members_of(self.fitted)
        return self.map_encoded(lambda rows: np.hstack([embed(m, rows) for m in members]), inputs)

    def evaluate(
        self, inputs: Inputs, targets: Targets, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Scores the model on some rows.

        Args:
            inputs: Rows of the kind that the model was fitted on.
            targets: Their true classes or values.
            metrics: Further scores: any that `tabtree fit` prints, or scikit-learn's scorers.

        Returns:
            By name, the task's own scores and those of `metrics` that these rows define.
        """
        outputs = self.outputs(inputs)
        require_same_length(Examples(outputs, targets))
        return self.score_outputs(outputs, targets, metrics)

    def score_outputs(
        self,
        outputs: np.ndarray,
        targets: Targets,
        metrics: Iterable[str] = (),
        weights: np.ndarray | None = None,
    ) -> dict[str, float]:
        """Returns what `evaluate` does, for `outputs` [rows, outputs] and any weights [rows]."""
        task, encoder = self.fitted.task, self.target_encoder
        rows, names = Rows(None, encoder.encode(targets), weights), list(map(Name.of, metrics))
        scorers = tuple(name for name in names if name not in ALL_SCORES)
        units = encoder.spread, encoder.centre
        problem = Problem(task, self.encoder.layout, rows, None, *units, scorers)
        scores = problem.score(outputs, rows, strict=True)
        if wanted := ALL_SCORES.intersection(names) - scores.keys():
            printed = printed_scores(task, outputs, rows.targets, weights, encoder.spread)
            scores |= {name: value for name, value in printed.items() if name in wanted}
        return scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, which `tabtree.load` opens.

        Args:
            path: Where to write it. A file that is there is replaced.
        """
        stored = {name: value for name, value in vars(self).items() if name != "held_out_by"}
        model_file.write(Path(path), **stored)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a model file. It runs no code that the file names."""
        return cls(*model_file.read(Path(path)))

    def require(self, name: str, takes_bags: bool = False) -> None:
        """Raises an `InputError` unless this is the model `name`, and no bag if none is taken."""
        if self.name != name:
            raise InputError(f"This needs a {name!r} model, but got a {self.name!r} one.")
        if bags.is_bag(self.config) and not takes_bags:
            raise InputError(
                f"This works on one model, but got a bag of {self.config.n_bags}. Give it one of "
                "the model's `bags`."
            )

    def with_variables(self, variables: Variables) -> Self:
        """Returns a copy that has these variables."""
        return dataclasses.replace(self, variables=jax.tree.map(np.asarray, variables))

    def with_intervals(self, examples: Examples, predictions: np.ndarray) -> Self:
        """Returns a copy of a regressor whose intervals come from another fit's errors.

        Args:
            examples: Rows that the other fit did not train on.
            predictions: What it predicted for them, in the targets' units.
        """
        outputs = self.target_encoder.encode(predictions)
        rows = _encode(examples, self.encoder, self.target_encoder)
        held_out = HeldOut(rows, outputs, blocks_of(examples))
        calibration = Calibration.for_intervals(held_out, self.calibration.limits)
        return dataclasses.replace(self, calibration=calibration)

    def outputs(self, inputs: Inputs) -> np.ndarray:
        """Returns [rows, outputs]: probabilities, or standardised values."""
        return self._map_readable(self.predict_encoded, inputs)

    def predict_encoded(self, encoded: Encoded) -> np.ndarray:
        """Returns what `outputs` does, for rows that are already encoded."""
        fitted = self.fitted
        outputs = bags.predict(find_model(self.name), fitted, encoded)
        return self.calibration.apply(fitted.task, outputs)

    def map_encoded(self, function: Callable[[Encoded], np.ndarray], inputs: Inputs) -> np.ndarray:
        """Applies `function` to the encoded inputs, a bounded number of rows at a time."""
        inputs = self.as_rows(inputs)
        n_rows = count_rows(inputs)
        if n_rows == 0:
            raise InputError("There are no rows to predict.")
        size = max(1, _MAX_ENCODED_VALUES // max(self.encoder.layout.n_columns, 1) // 1024) * 1024
        parts = (take_rows(inputs, slice(start, start + size)) for start in range(0, n_rows, size))
        return np.concatenate([function(self.encoder.encode(part)) for part in parts])

    def as_rows(self, inputs: Inputs) -> Inputs:
        """Returns the inputs in a form that `count_rows` and `take_rows` accept."""
        return self.readable_rows(inputs)[0]

    def readable_rows(self, inputs: Inputs) -> tuple[Inputs, np.ndarray | None]:
        """Returns `as_rows`, and for SMILES which could be read. The others have stand-in rows."""
        return rows_for(self.encoder, from_polars(inputs), self.notes)

    def _map_readable(
        self, function: Callable[[Encoded], np.ndarray], inputs: Inputs
    ) -> np.ndarray:
        """As `map_encoded`, but a molecule that cannot be read gets NaN."""
        rows, readable = self.readable_rows(inputs)
        results = self.map_encoded(function, rows)
        if readable is not None:
            results[~readable] = np.nan
        return results


def fit_model(
    name: str,
    config: ModelConfig,
    task: TaskKind,
    train: Examples,
    validation: Examples | None = None,
    seed: int = 0,
    tracker: Tracker | None = None,
    all_targets: Targets | None = None,
    *,
    validation_fraction: float | None = None,
    refit: bool = False,
    refit_tracker: Tracker | None = None,
    init_from: TrainedModel | None = None,
    **fit_options: Any,
) -> TrainedModel:
    """Fits the preprocessing to the training rows, then the model, and then its calibration.

    Args:
        name: A built-in model such as "dofen", or the dotted name of a user's.
        config: That model's `Config`.
        task: What kind of targets these are.
        train: The rows to learn from. Any groups or order decide which of them are held out.
        validation: Rows that choose the epoch and calibrate, and are never trained on.
        seed: Decides the held-out rows and the training.
        tracker: Follows the fit, and may stop or resume it.
        all_targets: Targets that have every class, if the training rows may lack some.
        validation_fraction: The share of `train` to hold out where the settings need validation
            rows and none are given. If those would be too few, the training rows are watched.
            With None, such settings are an error. A bag holds out its folds in any case.
        refit: Whether to fit again on all of `train`, if holding rows out has kept the model from
            learning them.
        refit_tracker: Follows that second fit.
        init_from: A fitted model whose preprocessing and classes are kept, and whose variables the
            training starts from.
        **fit_options: Further keywords for the model's own `fit`.

    Returns:
        The fitted model.

    Example:
        >>> from tabtree.models.baselines import cart
        >>> rows = Examples(np.array([[1.0], [2.0], [8.0]]), np.array(["low", "low", "high"]))
        >>> model = fit_model("cart", cart.Config(), "classification", rows)
        >>> model.predict(np.array([[9.0]])).tolist()
        ['high']
    """
    _check_request(name, config, task, train, validation)
    config = config.for_rows(count_rows(train.targets))
    all_targets = train.targets if all_targets is None else all_targets

    if init_from is None:
        target_encoder = TargetEncoder.fit(task, all_targets)
        encoder = _fit_encoder(train.inputs, config)
    else:
        require_continuable(init_from, name, config, task, train)
        encoder, target_encoder = init_from.encoder, init_from.target_encoder
    problem = Problem(
        TASKS[task](target_encoder.n_outputs, custom_loss(config)),
        encoder.layout,
        _encode(train, encoder, target_encoder),
        None if validation is None else _encode(validation, encoder, target_encoder),
        target_encoder.spread,
        target_encoder.centre,
        metrics=(config.monitor,),
        init_from=None if init_from is None else init_from.variables,
    )
    _check_monitor(config, problem)

    stratify = task == "classification"
    if validation is None:
        folds = choose_folds(train, config, validation_fraction or 0, stratify, seed)
    else:  # those rows choose the epochs, so a bag's models need not leave out the latest
        folds = choose_folds(train._replace(order=None), config, 0, stratify, seed)
    validates_within_train = bags.is_bag(config) or (
        validation_fraction is not None and config.needs_validation
    )
    if config.calibrate and validation is None and not validates_within_train:
        raise InputError("'calibrate' needs validation rows, or 'n_bags' above 1.")

    cross_fit = CrossFit(find_model(name), config, problem, folds, seed, fit_options)
    variables = cross_fit.fit(tracker or Tracker(), needs_validation_rows=validates_within_train)
    model = TrainedModel(name, config, encoder, target_encoder, variables)
    _note_fit(model, problem)

    held_out = None
    if config.calibrate or not problem.task.gives_probabilities:
        # Validation rows come after all training rows in time, and are new to a continued model.
        if validation is None or (train.order is None and init_from is None):
            held_out = cross_fit.held_out(train)
        if held_out is None and problem.validation and validation and validation is not train:
            outputs = model.predict_encoded(problem.validation.inputs)
            held_out = HeldOut(problem.validation, outputs, blocks_of(validation))

    if refit and cross_fit.needs_refit:
        variables = cross_fit.refit(refit_tracker or Tracker())
    return dataclasses.replace(
        model,
        variables=variables,
        calibration=Calibration.fit(problem, held_out, config.calibrate),
        background=effects.background_of(problem.train.inputs, problem.layout, seed),
        held_out_by=cross_fit.held_out_by(),
    )


def _check_request(
    name: str, config: ModelConfig, task: TaskKind, train: Examples, validation: Examples | None
) -> None:
    if task not in config.tasks:
        raise InputError(f"The model {name!r} does {listing(config.tasks)}, but not {task}.")
    check_names(config)
    require_same_length(train)
    if validation is not None:
        require_same_length(validation)


def _fit_encoder(inputs: Inputs, config: ModelConfig) -> Encoder:
    # Only the models that can use edges' values, or flags for missing values, have these settings.
    edge_inputs = getattr(config, "edge_inputs", ())
    flag_missing = bool(getattr(config, "expand_columns", False))
    return fit_encoder(inputs, config.scaling, config.takes_graphs, edge_inputs, flag_missing)


def _encode(examples: Examples, encoder: Encoder, target_encoder: TargetEncoder) -> Rows:
    targets = target_encoder.encode(examples.targets)
    return Rows(encoder.encode(examples.inputs), targets, checked_weights(examples))


def _check_monitor(config: ModelConfig, problem: Problem) -> None:
    """Says at once, and with the cause, if the monitored scorer does not suit the task."""
    rows = problem.validation or (problem.train if config.needs_validation else None)
    if rows is not None and config.monitor not in BUILTIN_METRICS:
        logits = np.zeros((len(rows.targets), problem.task.n_outputs))
        problem.score(problem.task.from_logits(logits), rows, strict=True)


def _note_fit(model: TrainedModel, problem: Problem) -> None:
    """Tells `note_fit` what decides this fit's programs. Tables of about one length share them."""
    variables = bags.members_of(model.fitted)[0].variables
    shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(variables.get("params", variables)))
    length = len(problem.train.targets).bit_length()
    note_fit((model.name, repr(model.config.compiled_in()), problem.layout, length, shapes))
