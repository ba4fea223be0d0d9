"""What all estimators share: settings, the validation rows, fitting, explaining and saving."""

import contextlib
import dataclasses
import numbers
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tabtree._utils.settings import build
from tabtree.core.bags import is_bag
from tabtree.core.contract import find_model
from tabtree.core.trained_model import TrainedModel, fit_model
from tabtree.data.dataset import from_polars
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.targets import TargetEncoder
from tabtree.data.examples import Examples, checked
from tabtree.data.holdout import one_fold
from tabtree.data.smiles import as_molecules, smiles_column, smiles_in
from tabtree.errors import InputError, listing
from tabtree.estimators.parameters import config_defaults, storing_init
from tabtree.models import explanation
from tabtree.training.config import ModelConfig
from tabtree.training.progress import ProgressTracker
from tabtree.training.tracking import Record

MIN_VALIDATION_ROWS = 20  # with fewer, stopping would follow noise, so it watches the training rows
_OF_SEVERAL: dict[str, TaskKind] = {"classification": "multilabel", "regression": "multioutput"}


def are_given(**pair: Any) -> bool:
    """Whether there are validation rows. Their inputs and targets must come together."""
    if len(given := {value is not None for value in pair.values()}) > 1:
        raise InputError(f"Give both {' and '.join(pair)}, or neither.")
    return given.pop()


def _as_int(label: Any) -> Any:
    return int(label) if isinstance(label, str) and label.removeprefix("-").isdecimal() else label


def _with_weight(examples: Examples) -> Examples:
    return examples if examples.weights is None else examples.take(np.flatnonzero(examples.weights))


class Estimator(BaseEstimator):
    """A subclass names its model and its own defaults. Each setting is a parameter."""

    _model_name: ClassVar[str]
    _defaults: ClassVar[dict[str, Any]] = {}

    random_state: Any
    validation_fraction: float
    verbose: bool
    callback: Callable[[Record], object] | None = None
    smiles: str | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_model_name" in vars(cls):
            own = {
                "validation_fraction": 0.1,
                "random_state": None,
                "verbose": False,
                "callback": None,
                "smiles": None,
            }
            if cls._task() == "classification":
                own["class_weight"] = None
            defaults = config_defaults(cls._config_class()) | cls._defaults | own
            cls.__init__ = storing_init(defaults)  # type: ignore[method-assign]

    @classmethod
    def _config_class(cls) -> Any:
        return find_model(cls._model_name).Config

    @classmethod
    def _task(cls) -> TaskKind:
        return "classification" if hasattr(cls, "predict_proba") else "regression"

    @classmethod
    def _task_of(cls, targets: Any) -> TaskKind:
        return _OF_SEVERAL[cls._task()] if isinstance(targets, pd.DataFrame) else cls._task()

    def _smiles_column(self, inputs: Any) -> str | None:
        return self.smiles or smiles_column(inputs)

    def _as_molecules(self, examples: Examples, column: str) -> Examples:
        """Without the rows that RDKit cannot read."""
        if (smiles := smiles_in(examples.inputs, column)) is None:
            raise InputError(f"'smiles' is {column!r}, but the rows hold no SMILES.")
        rows, kept = as_molecules(smiles, self._config_class().takes_graphs)
        if not len(kept):
            raise InputError("A list of texts is read as SMILES, and RDKit can read none of these.")
        return examples._replace(inputs=None).take(kept)._replace(inputs=rows)

    def _fit(self, examples: Examples, validation: Examples | None, **extras: Any) -> Self:
        for fitted in ("model_", "history_", "feature_importances_"):
            self.__dict__.pop(fitted, None)
        seed, source = self._seed(), {}
        whole = self._weighted(examples)
        if column := self._smiles_column(whole.inputs):
            whole, source = self._as_molecules(whole, column), {"source": {"smiles": column}}
        train, task = _with_weight(whole), self._task_of(whole.targets)
        if task not in self._config_class().tasks:
            raise InputError(f"{type(self).__name__} takes one target per row, and not several.")
        if task == "classification":
            TargetEncoder.fit("classification", train.targets)  # refuses a single class
            extras["all_targets"] = whole.targets  # one of no weight, or held out, is still a class
        name, values = self._model_and_settings(train)
        config = build(find_model(name).Config, values).for_rows(len(train.targets))
        if validation is None:
            train, validation = self._split(train, config, task == "classification", seed)
        else:
            validation = _with_weight(self._weighted(validation, like=examples.targets))
            validation = self._as_molecules(validation, column) if column else validation
        with contextlib.closing(ProgressTracker(self.verbose, self.callback)) as tracker:
            model = fit_model(name, config, task, train, validation, seed, tracker, **extras)
        self.history_, model = (
            pd.DataFrame(tracker.history),
            dataclasses.replace(model, notes=source),
        )
        return self._adopt(model, explanation.overall_importance(model, train.inputs))

    def _adopt(self, model: TrainedModel, importance: pd.Series) -> Self:
        """Columns that the model left out get the importance zero."""
        shares = importance.reindex(model.input_names, fill_value=0).to_numpy(np.float64)
        self.model_, self.feature_importances_ = model, shares / (shares.sum() or 1)
        return self

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**32:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _model_and_settings(self, train: Examples) -> tuple[str, dict[str, Any]]:
        values = {}
        for field in dataclasses.fields(self._config_class()):
            value = getattr(self, field.name)
            if value is not None or field.default is not dataclasses.MISSING:
                values[field.name] = value.item() if isinstance(value, np.generic) else value
        for name, value in self._automatic(train).items():
            if str(values.get(name)) == "auto":
                values[name] = value
        return self._model_name, values

    def _automatic(self, train: Examples) -> dict[str, Any]:
        """What "auto" stands for, in the settings that a `Config` does not decide itself."""
        return {}

    def _weighted(self, examples: Examples, like: Any = None) -> Examples:
        """Checked, with class weights folded in."""
        if examples.targets is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        targets = examples.targets
        as_array = np.asarray(targets := from_polars(targets))
        if as_array.ndim == 2 and as_array.shape[1] > 1:
            if getattr(self, "class_weight", None) is not None:
                raise InputError("'class_weight' needs one target per row.")
            return checked(examples._replace(targets=pd.DataFrame(targets)))
        if as_array.ndim != 1:
            targets = column_or_1d(as_array, warn=True)
        elif not isinstance(targets, list | tuple):
            targets = as_array
        whole = checked(examples._replace(targets=targets))
        if is_classifier(self):
            if whole.targets.dtype.kind == "f":
                check_classification_targets(whole.targets)
            if self.class_weight is not None:
                by_row = 1 if whole.weights is None else whole.weights
                weights = by_row * self._class_weights(whole.targets, like)
                whole = checked(whole._replace(weights=weights))
        return whole

    def _class_weights(self, targets: np.ndarray, like: Any) -> np.ndarray:
        """`like` are the training targets, which decide the weights of validation rows too."""
        known = targets if like is None else np.ravel(like)
        labels = TargetEncoder.fit("classification", known).labels.tolist()
        if isinstance(self.class_weight, Mapping):  # scikit-learn takes the label "1" for 1
            given = self.class_weight
            by_label = {label: given.get(label, given.get(_as_int(label), 1.0)) for label in labels}
            strays = given.keys() - {*labels, *map(_as_int, labels)}
            if strays and any(not {label, _as_int(label)} & given.keys() for label in labels):
                raise InputError(
                    f"'class_weight' names {listing(map(repr, strays))}, but the classes are "
                    f"{listing(map(repr, labels))}."
                )
        else:
            by_label = dict(
                zip(known, compute_sample_weight(self.class_weight, known), strict=True)
            )
        return np.array([by_label.get(label, 1.0) for label in targets])

    def _split(
        self, examples: Examples, config: ModelConfig, stratify: bool, seed: int
    ) -> tuple[Examples, Examples | None]:
        share = self.validation_fraction
        if not (isinstance(share, numbers.Real) and 0 <= share < 1):
            raise InputError(f"'validation_fraction' must be from 0 to below 1, not {share!r}.")
        if not config.needs_validation or is_bag(config):
            return examples, None
        if share * len(examples.targets) >= MIN_VALIDATION_ROWS:
            kept, held = one_fold(examples, share, stratify, seed)
            if len(held):
                return examples.take(kept), examples.take(held)
        return examples, examples

    @property
    def _model(self) -> TrainedModel:
        check_is_fitted(self)
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _probabilities(self, rows: Any) -> np.ndarray:
        found = self._model.predict_proba(rows).astype(np.float64)
        if self._model.fitted.task.has_labels:
            return found
        return found / found.sum(axis=1, keepdims=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file. `tabtree.load` gives back an estimator of this class."""
        self._annotated().save(path)

    def _annotated(self) -> TrainedModel:
        model, parameters = self._model, self.get_params()
        elsewhere = {field.name for field in dataclasses.fields(self._config_class())}
        own = {name: parameters[name] for name in parameters.keys() - elsewhere - {"callback"}}
        own |= {name: "auto" for name, value in parameters.items() if str(value) == "auto"}
        if not isinstance(own["random_state"], numbers.Integral):
            own["random_state"] = None
        if isinstance(own.get("class_weight"), dict):  # JSON would make its keys text
            own["class_weight"] = list(own["class_weight"].items())
        record = {
            "class": next(c.__name__ for c in type(self).__mro__ if "_model_name" in vars(c)),
            "parameters": dict(sorted(own.items())),
            "history": self.history_.to_dict("list"),
            "importances": getattr(self, "feature_importances_", None),
        }
        return dataclasses.replace(model, notes={**model.notes, "estimator": record})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a model file as this estimator, also one that `tabtree run` wrote."""
        return cls._around(TrainedModel.load(path))

    @classmethod
    def _parameters_of(cls, model: TrainedModel) -> dict[str, Any]:
        model.require(cls._model_name, takes_bags=True)
        return {name: None if own == {} else own for name, own in vars(model.config).items()}

    @classmethod
    def _around(cls, model: TrainedModel) -> Self:
        parameters = cls._parameters_of(model)
        if model.target_encoder.kind not in (cls._task(), _OF_SEVERAL[cls._task()]):
            raise InputError(f"This model does {model.target_encoder.kind}, unlike {cls.__name__}.")
        record = model.notes.get("estimator", {})
        estimator = cls(**parameters | record.get("parameters", {}))
        if isinstance(getattr(estimator, "class_weight", None), list):
            estimator.class_weight = dict(estimator.class_weight)
        estimator.model_, estimator.history_ = model, pd.DataFrame(record.get("history"))
        if record.get("importances") is not None:
            estimator.feature_importances_ = np.array(record["importances"])
        return estimator
