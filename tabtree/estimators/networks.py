"""The estimators that train a user's own Flax module."""

import dataclasses
from typing import Any, ClassVar

from tabtree._utils.names import Name
from tabtree._utils.settings import settings
from tabtree.core.contract import find_model
from tabtree.core.flax_adapter import FlaxModel
from tabtree.core.trained_model import TrainedModel
from tabtree.core.variants import NetworkConfig
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.estimators import defaults
from tabtree.estimators.table_base import TableClassifier, TableEstimator, TableRegressor
from tabtree.training.config import TrainConfig

_TRAINING_SETTINGS = {field.name for field in dataclasses.fields(TrainConfig)}


@settings
class _Config(NetworkConfig):
    """Holds the settings of an estimator that trains a user's Flax module.

    Attributes:
        network: The class of a Flax module, or its dotted name. It is required. The module has a
            field `n_outputs`, and `__call__(features, train)` maps [rows, features] to logits
            [rows, n_outputs].
        network_options: Values for the module's other fields.
    """


class _Network(TableEstimator):
    _defaults: ClassVar = defaults.NETWORK

    @classmethod
    def _config_class(cls) -> type[NetworkConfig]:
        return _Config

    def _model_and_settings(self, train: Examples) -> tuple[str, dict[str, Any]]:
        _, values = super()._model_and_settings(train)
        network, options = values.pop("network"), values.pop("network_options", {})
        if network is None or not isinstance(find_model(Name.of(network)), FlaxModel):
            raise InputError("'network' must be a Flax module's class, or its dotted name.")
        return Name.of(network), values | options

    @classmethod
    def _parameters_of(cls, model: TrainedModel) -> dict[str, Any]:
        if not isinstance(find_model(model.name), FlaxModel):
            raise InputError(f"This needs a bare Flax module, but got the model {model.name!r}.")
        values = vars(model.config)
        options = {name: value for name, value in values.items() if name not in _TRAINING_SETTINGS}
        parameters = {"network": model.name, "network_options": options}
        parameters |= {name: values[name] for name in _TRAINING_SETTINGS}
        return {name: None if value == {} else value for name, value in parameters.items()}


class NetworkClassifier(_Network, TableClassifier):
    """Classifies rows with your own Flax module, given as `network`.

    The estimator adds the preprocessing, the training loop and the model file.

    Example:
        >>> import flax.linen as nn
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> class Linear(nn.Module):
        ...     n_outputs: int
        ...     @nn.compact
        ...     def __call__(self, features, train):
        ...         return nn.Dense(self.n_outputs)(features)
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.NetworkClassifier(network=Linear, learning_rate=0.03, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = ""


class NetworkRegressor(_Network, TableRegressor):
    """Predicts regression targets with your own Flax module, given as `network`.

    The estimator adds the preprocessing, the training loop and the model file.

    Example:
        >>> import flax.linen as nn
        >>> import tabtree
        >>> from sklearn.datasets import load_diabetes
        >>> class Linear(nn.Module):
        ...     n_outputs: int
        ...     @nn.compact
        ...     def __call__(self, features, train):
        ...         return nn.Dense(self.n_outputs)(features)
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = tabtree.NetworkRegressor(network=Linear, learning_rate=0.03, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.25
        True
    """

    _model_name = ""
