"""Gives an estimator its parameters, from the classes that declare and describe each one once.

Those are its model's `Config` and, for what all estimators share, the dataclasses here.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from tabtree.errors import unknown
from tabtree.estimators.docstrings import attribute_descriptions, with_sections


@dataclasses.dataclass
class EstimatorParameters:
    """Declares the parameters that every estimator has beside its model's settings.

    Attributes:
        validation_fraction: The share of the rows that is held out to stop early or to calibrate,
            unless `fit` is given validation rows or `n_bags` is above 1. If that is fewer than 20
            rows, none are held out: stopping then goes by the training rows' score, and nothing is
            calibrated.
        refit: Whether to train again on all rows once held-out rows have chosen the epoch, so that
            the model has learned from every row. A bag needs that only for rows in time or in few
            groups.
        random_state: The seed of the validation rows and of training. None draws a new one for
            each fit.
        warm_start: Whether `fit` continues from the fitted model's variables and preprocessing,
            for fine-tuning. The columns must be the same, and no class may be new.
        time_limit: The seconds within which `fit` returns the best model so far, give or take a
            compilation. It takes one epoch or round at least, and leaves out a refit for which no
            time is left. None sets no limit.
        verbose: Whether to show a progress bar. With None, one appears on a terminal or in a
            notebook once the fit has lasted five seconds.
        callback: A function that is called with each new row of `history_`, as a dictionary. The
            fit ends when it returns True. It is not called during a refit, and is not saved.
        smiles: The name of the column of X that holds molecules as SMILES. By default it is found
            by its name or its content. The other columns are features too.
    """

    validation_fraction: float = 0.1
    refit: bool = True
    random_state: int | np.random.RandomState | None = None
    warm_start: bool = False
    time_limit: float | None = None
    verbose: bool | None = None
    callback: Callable[[dict[str, float]], object] | None = None
    smiles: str | None = None


@dataclasses.dataclass
class ClassifierParameters(EstimatorParameters):
    """Declares the further parameter of classifiers.

    Attributes:
        class_weight: A weight for each class label, which multiplies its rows' `sample_weight`.
            "balanced" weighs each class inversely to its frequency, and None weighs all alike.
    """

    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None


_FITTED_ATTRIBUTES = {
    "classes_": "The class labels, in the order of the columns of `predict_proba`.",
    "n_features_in_": "The number of columns seen in `fit`.",
    "feature_names_in_": "The names of those columns, if X had names.",
    "feature_importances_": "Each feature's share of the model's importance. They sum to one.",
    "history_": "A frame of losses and scores, with a row per epoch or round before any refit.",
    "model_": "The `TrainedModel`, which the functions of `tabtree.models` take.",
}


class Parameter(NamedTuple):
    """Describes one keyword parameter of an estimator."""

    name: str
    annotation: object
    default: object
    description: str


def parameters_of(
    config_class: type, defaults: Mapping[str, object], is_classifier: bool
) -> list[Parameter]:
    """Returns an estimator's parameters, with those particular to its model first.

    Args:
        config_class: The model's `Config`.
        defaults: The estimator's defaults, where they differ from those of the `Config`.
        is_classifier: Whether the estimator is a classifier.
    """
    parameters = []
    for declaring in (config_class, ClassifierParameters if is_classifier else EstimatorParameters):
        descriptions = attribute_descriptions(declaring)
        for field in _subclass_fields_first(declaring):
            # scikit-learn allows no mutable default, so None stands for one that a factory makes.
            default = None if field.default is dataclasses.MISSING else field.default
            default = defaults.get(field.name, default)
            description = descriptions.get(field.name, "")
            parameters.append(Parameter(field.name, field.type, default, description))
    return parameters


def declare_parameters(
    estimator: type, config_class: type, defaults: Mapping[str, object], is_classifier: bool
) -> None:
    """Gives an estimator class its `__init__`, and adds its parameters to its docstring.

    Args:
        estimator: The class to complete.
        config_class: The model's `Config`.
        defaults: The estimator's defaults, where they differ from those of the `Config`.
        is_classifier: Whether the estimator is a classifier.
    """
    parameters = parameters_of(config_class, defaults, is_classifier)
    estimator.__init__ = storing_init({p.name: p.default for p in parameters})  # type: ignore[misc]

    # Where the estimator, and not the `Config`, decides what "auto" is, the estimator says so.
    meanings = getattr(estimator, "_meaning_of_auto", {})
    arguments = []
    for name, _, default, description in parameters:
        if name in meanings:
            description += f' "auto" is {meanings[name]}.'
        arguments.append((f"{name} (default {default!r})", description))

    attributes = dict(_FITTED_ATTRIBUTES)
    if not is_classifier:
        del attributes["classes_"]
    if getattr(config_class, "takes_graphs", False):
        del attributes["n_features_in_"], attributes["feature_names_in_"]
    sections = {"Args": arguments, "Attributes": list(attributes.items())}
    estimator.__doc__ = with_sections(estimator.__doc__ or "", sections)


def _subclass_fields_first(cls: type) -> list[dataclasses.Field]:
    """Orders a dataclass's fields by the class that introduced each, the most derived first."""

    def n_bases_with(field: dataclasses.Field) -> int:
        return sum(field.name in getattr(base, "__dataclass_fields__", ()) for base in cls.__mro__)

    return sorted(dataclasses.fields(cls), key=n_bases_with)


def config_defaults(config: type) -> dict[str, Any]:
    """Returns the defaults of a `Config`."""
    return {
        field.name: None if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(config)
    }


def storing_init(defaults: Mapping[str, object]) -> Callable[..., None]:
    """Returns an `__init__` that stores its keywords unchanged, as scikit-learn requires."""

    def __init__(self: object, **parameters: object) -> None:
        """Stores the parameters, which the class's docstring describes. `fit` checks them."""
        for name in parameters:
            if name not in defaults:
                raise TypeError(str(unknown("parameter", name, defaults)))
        vars(self).update(defaults, **parameters)

    signature = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for name, default in defaults.items():
        signature.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    vars(__init__)["__signature__"] = inspect.Signature(signature)
    return __init__
