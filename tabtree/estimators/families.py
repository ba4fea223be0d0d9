"""Which estimator trains the model of a given name, and so whose defaults that model gets."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tabtree.core.contract import as_variant, find_model
from tabtree.core.flax_adapter import FlaxModel
from tabtree.errors import InputError, unknown
from tabtree.estimators import graphs, networks, tables
from tabtree.estimators.base import Estimator
from tabtree.training.config import TrainConfig

# By a model's name, how the names of its estimators begin.
FAMILIES = {
    "grove": "Grove",
    "dofen": "DOFEN",
    "lcn": "LCN",
    "elcn": "ELCN",
    "sbn": "SBN",
    "dndf": "DNDF",
    "treeg": "TreeG",
}
SINGLE_ESTIMATORS: dict[str, type[Estimator]] = {
    name: value
    for module in (tables, graphs, networks)
    for name, value in vars(module).items()
    if isinstance(value, type) and "_model_name" in vars(value)
}


def estimator_for(name: str, settings: Mapping[str, Any], kind: str) -> Estimator | None:
    """Returns the estimator of one of tabtree's models, a variant of one, or a bare Flax module.

    Args:
        name: The model's name, which may be dotted.
        settings: Parameters for the estimator, or the fields of the bare module.
        kind: How the estimator's name ends, such as "Classifier" or "VertexRegressor".

    Returns:
        The unfitted estimator, or None for any other model.
    """
    model, implied = as_variant(name)
    values = {**implied, **settings}
    if model in FAMILIES:
        family = FAMILIES[model]
    elif isinstance(module := find_model(model), FlaxModel):
        module_fields = values.keys() & vars(module.Config).get("__annotations__", {}).keys()
        options = values.get("network_options", {}) | {k: values.pop(k) for k in module_fields}
        family, values = "Network", values | {"network": name, "network_options": options}
    else:
        return None
    if family + kind not in SINGLE_ESTIMATORS:
        raise InputError(f"The model {name!r} does classification, but not regression.")
    fields = dataclasses.fields(find_model("lcn" if model == "elcn" else model).Config)
    return with_parameters(SINGLE_ESTIMATORS[family + kind](), values, [f.name for f in fields])


def with_parameters(
    estimator: Estimator, values: Mapping[str, Any], other_names: list[str] | None = None
) -> Estimator:
    """Sets an estimator's parameters. A wrong name is answered with the nearest known one."""
    parameters = estimator.get_params()
    for setting in values.keys() - parameters.keys():
        raise unknown("setting", setting, {*parameters, *(other_names or ())})
    return estimator.set_params(**values)


def plain_settings(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings of a model that has no estimator. A network keeps its best epoch."""
    is_network = issubclass(find_model(name).Config, TrainConfig)
    return ({"restore_best": True, "batch_size": "auto"} if is_network else {}) | dict(settings)
