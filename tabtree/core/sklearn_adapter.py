"""Makes a model of any scikit-learn estimator. It has no model file, since those hold no pickle."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from tabtree._utils.limits import require_fits
from tabtree._utils.settings import Options, no_options, settings
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.data.encoding.layout import Arrays, Layout, TaskKind
from tabtree.errors import InputError
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


@settings
class Config(ModelConfig):
    """Holds the settings of a scikit-learn estimator that is run as a model.

    Attributes:
        options: The estimator's parameters.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression")

    options: Options = no_options()

    def __post_init__(self) -> None:
        if self.keeps_best:
            raise ValueError("It has no 'patience' or 'restore_best'. Use its own 'options'.")

    @property
    def has_model_file(self) -> bool:
        """False, since only a pickle could hold the estimator."""
        return False


def is_estimator_class(value: Any) -> bool:
    """Returns whether `value` is a class with the methods of a scikit-learn estimator."""
    methods = ("fit", "predict", "get_params")
    return isinstance(value, type) and all(hasattr(value, name) for name in methods)


@dataclass(frozen=True)
class SklearnModel:
    """Fulfils the model contract for one class, which gets categories one-hot."""

    kind: type
    Config = Config

    def fit(self, config: Any, problem: Problem, seed: int, tracker: Tracker) -> Variables:
        """Fits a new estimator, and returns it inside an array, under "estimator"."""
        name, (inputs, targets, weights) = self.kind.__name__, problem.train
        try:
            estimator = self.kind(**config.options)
        except TypeError as error:
            raise InputError(f"The 'options' do not suit {name}: {error}") from error
        if "random_state" in estimator.get_params().keys() - config.options.keys():
            estimator.set_params(random_state=seed)
        if hasattr(estimator, "predict_proba") != problem.task.gives_probabilities:
            needs = (
                "a classifier with `predict_proba`"
                if problem.task.gives_probabilities
                else "a regressor"
            )
            raise InputError(f"{name} is not {needs}, which this task needs.")
        keywords = {} if weights is None else {"sample_weight": weights}
        estimator.fit(_features(estimator, inputs, problem.layout), targets.ravel(), **keywords)
        holder = np.empty((), object)
        holder[()] = estimator
        return {"estimator": holder}

    def predict(self, fitted: Any, inputs: Arrays) -> np.ndarray:
        """Returns the estimator's probabilities or values, [rows, outputs]."""
        estimator = fitted.variables["estimator"].item()
        features = _features(estimator, inputs, fitted.layout)
        if not fitted.task.gives_probabilities:
            return np.reshape(estimator.predict(features), (-1, 1))
        outputs = np.zeros((features.shape[0], fitted.task.n_outputs))
        outputs[:, estimator.classes_] = estimator.predict_proba(features)
        return outputs


def _features(estimator: Any, inputs: Arrays, layout: Layout) -> np.ndarray | scipy.sparse.sparray:
    """Returns the rows as a matrix, which is dense if the estimator takes no sparse one."""
    from sklearn.utils import get_tags

    features = as_matrix(inputs, layout)
    if not scipy.sparse.issparse(features):
        return features
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse:
        return features
    remedy = "Use an estimator that takes sparse matrices."
    require_fits(math.prod(features.shape), "The dense table", remedy)
    return features.toarray()
