"""What all estimators share: turning parameters into settings, fitting, saving and loading.

An estimator's `fit` checks its arguments and calls `Estimator._fit`, which goes on like this:

    core.fitting.fit_model         fits the preprocessing, and encodes the rows
    core.cross_fitting.CrossFit    holds rows out, and fits one model or a bag
    models.NAME.fit                builds the network and its loss
    training.loop.train            runs the epochs, and stops early
    training.steps.train_step      takes one gradient step
    core.refit.refit               trains again on all rows, which gives the model that is kept
"""

import dataclasses
import numbers
import os
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from tabtree._utils.settings import build
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs, TaskKind
from tabtree.data.encoding.targets import TargetEncoder, Targets
from tabtree.data.examples import Examples, checked
from tabtree.data.smiles import molecules_to_fit, smiles_column
from tabtree.errors import InputError
from tabtree.estimators.parameters import declare_parameters
from tabtree.estimators.targets import as_targets, class_weights
from tabtree.models import explanation
from tabtree.training.config import ModelConfig
from tabtree.training.deadline import Deadline
from tabtree.training.progress import ProgressTracker
from tabtree.training.tracking import Record

_TASK_OF_SEVERAL_TARGETS: dict[str, TaskKind] = {
    "classification": "multilabel",
    "regression": "multioutput",
}


def are_given(**pair: object) -> bool:
    """Returns whether validation inputs and their targets are given, which must come together."""
    are_present = {value is not None for value in pair.values()}
    if len(are_present) > 1:
        raise InputError(f"Give both {' and '.join(pair)}, or neither.")
    return are_present.pop()


class Estimator(BaseEstimator):
    """The base of tabtree's scikit-learn estimators.

    A subclass names its model in `_model_name`, and may change its settings' defaults in
    `_defaults`. Every setting then becomes a parameter, beside those of `EstimatorParameters`.
    """

    _model_name: ClassVar[str]
    _defaults: ClassVar[dict[str, Any]] = {}

    validation_fraction: float
    refit: bool
    random_state: int | np.random.RandomState | None
    warm_start: bool
    time_limit: float | None
    verbose: bool | None
    callback: Callable[[Record], object] | None
    smiles: str | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_model_name" in vars(cls):
            is_classifier = cls._task() == "classification"
            declare_parameters(cls, cls._config_class(), cls._defaults, is_classifier)

    @classmethod
    def _config_class(cls) -> type[ModelConfig]:
        return find_model(cls._model_name).Config

    @classmethod
    def _task(cls) -> TaskKind:
        return "classification" if hasattr(cls, "predict_proba") else "regression"

    # Fitting

    def _fit(self, examples: Examples, validation: Examples | None, **fit_options: Any) -> Self:
        """Fits the model to `examples`, and sets the attributes that end in an underscore."""
        deadline = Deadline.for_training(self.time_limit)
        init_from = self.model_ if self._continues() else None
        if init_from is None:
            for attribute in ("model_", "history_", "feature_importances_"):
                self.__dict__.pop(attribute, None)

        examples = self._checked(examples)
        if validation is not None:
            validation = self._checked(validation, examples.targets).without_zero_weights()
        notes = {} if init_from is None else _without(init_from.notes, "estimator")
        if column := self._smiles_column(examples.inputs):
            examples = _as_molecules(examples, column, is_validation=False)
            validation = validation and _as_molecules(validation, column, is_validation=True)
            notes = notes or {"source": {"smiles": column}}
        train, task = examples.without_zero_weights(), self._task_of(examples.targets)
        if task == "classification" and init_from is None:
            TargetEncoder.fit(task, train.targets)  # refuses a single class

        name, settings = self._model_and_settings(train)
        with ProgressTracker(self.verbose, self.callback, deadline) as tracker:
            model = fit_model(
                name,
                build(find_model(name).Config, settings),
                task,
                train,
                validation,
                self._seed(),
                tracker,
                # A class whose rows have no weight is still a class.
                all_targets=examples.targets if task == "classification" else None,
                validation_fraction=self.validation_fraction,
                refit=self.refit,
                init_from=init_from,
                **fit_options,
            )
        model = dataclasses.replace(model, notes=notes)
        self.history_ = pd.DataFrame(tracker.history)
        return self._adopt(model, explanation.overall_importance(model, train.inputs))

    def _continues(self) -> bool:
        """Returns whether `fit` starts from the fitted model."""
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _checked(self, examples: Examples, train_targets: Targets | None = None) -> Examples:
        """Checks the targets, and multiplies the rows' weights by those of their classes.

        For validation rows, `train_targets` decide the classes' weights.
        """
        if examples.targets is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        examples = checked(examples._replace(targets=as_targets(examples.targets)))
        targets, class_weight = examples.targets, getattr(self, "class_weight", None)
        if self._task_of(targets) == "classification" and targets.dtype.kind == "f":
            check_classification_targets(targets)
        if class_weight is None:
            return examples
        if isinstance(targets, pd.DataFrame):
            raise InputError("'class_weight' needs one target per row.")
        train_targets = targets if train_targets is None else train_targets
        weights = class_weights(class_weight, targets, train_targets)
        if examples.weights is not None:
            weights = weights * examples.weights
        return checked(examples._replace(weights=weights))

    def _task_of(self, targets: Targets) -> TaskKind:
        task = self._task()
        if isinstance(targets, pd.DataFrame):
            task = _TASK_OF_SEVERAL_TARGETS[task]
        if task not in self._config_class().tasks:
            raise InputError(f"{type(self).__name__} takes one target per row, and not several.")
        return task

    def _smiles_column(self, inputs: Inputs) -> str | None:
        return self.smiles or smiles_column(inputs)

    def _model_and_settings(self, train: Examples) -> tuple[str, dict[str, Any]]:
        """Returns the model's name, and the keywords for its `Config`."""
        settings = {}
        for field in dataclasses.fields(self._config_class()):
            value = getattr(self, field.name)
            if value is None and field.default is dataclasses.MISSING:
                continue  # None stands for a default that a factory makes
            settings[field.name] = value.item() if isinstance(value, np.generic) else value
        for name, value in self._automatic(train).items():
            if str(settings.get(name)) == "auto":
                settings[name] = value
        return self._model_name, settings

    def _automatic(self, train: Examples) -> dict[str, Any]:
        """Returns what "auto" stands for, in the settings that a `Config` does not decide."""
        return {}

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**32:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _adopt(self, model: TrainedModel, importance: pd.Series) -> Self:
        """Makes `model` the fitted one. Columns that it left out get the importance zero."""
        shares = importance.reindex(model.input_names, fill_value=0).to_numpy(np.float64)
        self.model_, self.feature_importances_ = model, shares / (shares.sum() or 1)
        return self

    # Predicting

    @property
    def _model(self) -> TrainedModel:
        if not self.__sklearn_is_fitted__():  # scikit-learn's check builds the tags, which is slow
            check_is_fitted(self)
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _probabilities(self, rows: Inputs) -> np.ndarray:
        """Returns float64 [rows, classes], in which a row's classes sum to one exactly."""
        probabilities = self._model.predict_proba(rows).astype(np.float64)
        if self._model.fitted.task.has_labels:
            return probabilities
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    # Saving and loading

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, from which `tabtree.load` gives back an estimator of this class.

        Args:
            path: Where to write it, as in "model.safetensors". A file that is there is replaced.
        """
        self._annotated().save(path)

    def _annotated(self) -> TrainedModel:
        """Returns the model, with notes of all else that makes up this estimator."""
        model = self._model
        settings = {field.name for field in dataclasses.fields(self._config_class())}
        # The model's config holds the settings, but not that one was "auto".
        parameters = {
            name: value
            for name, value in sorted(_without(self.get_params(), "callback").items())
            if name not in settings or str(value) == "auto"
        }
        if not isinstance(parameters["random_state"], numbers.Integral):
            parameters["random_state"] = None
        if isinstance(parameters.get("class_weight"), dict):  # JSON would make its keys text
            parameters["class_weight"] = list(parameters["class_weight"].items())
        record = {
            "class": next(c.__name__ for c in type(self).__mro__ if "_model_name" in vars(c)),
            "parameters": parameters,
            "history": self.history_.to_dict("list"),
            "importances": getattr(self, "feature_importances_", None),
        }
        return dataclasses.replace(model, notes={**model.notes, "estimator": record})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a model file as this estimator. It runs no code that the file names.

        Args:
            path: A file from `save`, `tabtree fit` or `tabtree run`. That of a run has no history
                and no importances.

        Returns:
            The fitted estimator.
        """
        return cls._around(TrainedModel.load(path))

    @classmethod
    def _around(cls, model: TrainedModel) -> Self:
        """Returns a fitted estimator whose `model_` is `model`. It undoes `_annotated`."""
        parameters, task = cls._parameters_of(model), model.target_encoder.kind
        if task not in (cls._task(), _TASK_OF_SEVERAL_TARGETS[cls._task()]):
            raise InputError(f"This model does {task}, unlike {cls.__name__}.")
        record = model.notes.get("estimator", {})
        estimator = cls(**parameters | record.get("parameters", {}))
        if isinstance(getattr(estimator, "class_weight", None), list):
            estimator.class_weight = dict(estimator.class_weight)
        estimator.model_, estimator.history_ = model, pd.DataFrame(record.get("history"))
        if record.get("importances") is not None:
            estimator.feature_importances_ = np.array(record["importances"])
        return estimator

    @classmethod
    def _parameters_of(cls, model: TrainedModel) -> dict[str, Any]:
        """Returns the parameters that stand for a model's settings."""
        model.require(cls._model_name, takes_bags=True)
        return {name: None if value == {} else value for name, value in vars(model.config).items()}


def _as_molecules(examples: Examples, column: str, is_validation: bool) -> Examples:
    """Returns the examples as `Molecules`, less those that RDKit cannot read."""
    molecules = molecules_to_fit(examples.inputs, column, is_validation)
    return examples._replace(inputs=molecules).take(molecules.readable_rows())


def _without(entries: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if name != key}
