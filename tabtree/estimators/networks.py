"""Your own Flax module as an estimator."""

import dataclasses
from typing import Any, ClassVar

from tabtree._utils.names import Name
from tabtree.core.contract import find_model
from tabtree.core.flax_adapter import FlaxModel
from tabtree.core.trained_model import TrainedModel
from tabtree.core.variants import NetworkConfig
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.estimators import defaults
from tabtree.estimators.table_base import TableClassifier, TableEstimator, TableRegressor
from tabtree.training.config import TrainConfig

_TRAINING = {field.name for field in dataclasses.fields(TrainConfig)}


class _Network(TableEstimator):
    _defaults: ClassVar = defaults.NETWORK

    @classmethod
    def _config_class(cls) -> Any:
        return NetworkConfig

    def _model_and_settings(self, train: Examples) -> tuple[str, dict[str, Any]]:
        _, values = super()._model_and_settings(train)
        network, options = values.pop("network"), values.pop("network_options", {})
        if network is None or not isinstance(find_model(name := Name.of(network)), FlaxModel):
            raise InputError("'network' must be a Flax module's class, or its dotted name.")
        return name, values | options

    @classmethod
    def _parameters_of(cls, model: TrainedModel) -> dict[str, Any]:
        if not isinstance(find_model(model.name), FlaxModel):
            raise InputError(f"This needs a bare Flax module, but got the model {model.name!r}.")
        values = vars(model.config)
        options = {name: value for name, value in values.items() if name not in _TRAINING}
        own = {"network": model.name, "network_options": options}
        own |= {name: values[name] for name in _TRAINING}
        return {name: None if value == {} else value for name, value in own.items()}


class NetworkClassifier(_Network, TableClassifier):
    """`network` is a Flax module's class, and `network_options` holds values for its fields."""

    _model_name = ""


class NetworkRegressor(_Network, TableRegressor):
    """`network` is a Flax module's class, and `network_options` holds values for its fields."""

    _model_name = ""
