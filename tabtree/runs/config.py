"""The settings of one run, checked and with every default filled in."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import pydantic

from tabtree._utils.names import require_importable
from tabtree._utils.settings import (
    Count,
    Named,
    Natural,
    NonNegative,
    Rate,
    Seed,
    build,
    settings,
    texts_in,
)
from tabtree.core.contract import as_variant, check_names, find_model
from tabtree.core.variants import NetworkConfig, network_class
from tabtree.data.user_data import UserDataSettings
from tabtree.errors import InputError
from tabtree.runs.config_files import OUTPUT_SETTINGS


def _path_as_text(name: Any) -> Any:
    return str(name) if isinstance(name, Path) else name


@settings
class DataConfig(UserDataSettings):
    name: Annotated[Named, pydantic.BeforeValidator(_path_as_text)]  # see `load_dataset`
    split: Seed = 0  # which repeat or fold
    protocol: str | None = None  # for sets that have several; by default the first
    label: Natural | None = None  # of a multi-label set, to learn alone
    hold_out: Rate = 0.0  # this share of the training rows takes the validation rows' place
    max_train_rows: Count | None = None  # a random sample, the same for every seed
    max_validation_rows: Natural | None = None  # they are scored after every epoch
    max_test_rows: Natural | None = None  # the trials of a search have none
    # For nested cross-validation: the training and validation rows are cut anew, with no test rows.
    inner_fold: Natural | None = None
    n_inner_folds: Annotated[int, pydantic.Field(ge=2)] = 3


@settings
class RunConfig:
    seed: Seed  # of the model; `data.split` decides the rows
    model_name: Named
    data: Any  # a DataConfig
    model: Any = None  # the model's own Config

    tensorboard: bool = False
    checkpoint_seconds: NonNegative = 30

    def decisive(self) -> dict[str, Any]:
        """The settings that decide the result, as JSON would hold them."""
        values = json.loads(json.dumps(dataclasses.asdict(self)))
        return {key: value for key, value in values.items() if key not in OUTPUT_SETTINGS}


def resolve(values: Mapping[str, Any], may_import: bool = True) -> RunConfig:
    _refuse_misplaced(values, may_import)
    config = build(RunConfig, values)
    name, own = as_variant(config.model_name, may_import)
    cls, given = find_model(name, may_import).Config, {} if config.model is None else config.model
    if isinstance(given, Mapping):
        given = {**given, **own}
        _refuse_network_fields(cls, given, may_import)
    data, model = build(DataConfig, config.data, "data."), build(cls, given, "model.")
    config = dataclasses.replace(config, model_name=name, data=data, model=model)
    if may_import:
        check_names(model)
    for text in texts_in(config):
        require_importable(text)
    return config


def _keys(cls: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(cls)}


def _refuse_misplaced(values: Mapping[str, Any], may_import: bool) -> None:
    """Points `epochs` to `model.epochs`, which no spelling suggestion would find."""
    strays = values.keys() - _keys(RunConfig)
    if not strays or not isinstance(values.get("model_name"), str):
        return
    model = find_model(as_variant(values["model_name"], may_import)[0], may_import)
    for group, cls in {"data": DataConfig, "model": model.Config}.items():
        for name in strays & _keys(cls):
            raise InputError(f"Unknown setting {name!r}. Did you mean '{group}.{name}'?")


def _refuse_network_fields(cls: Any, given: Mapping[str, Any], may_import: bool) -> None:
    if issubclass(cls, NetworkConfig) and (strays := given.keys() - _keys(cls)):
        chosen = build(cls, {"network": given.get("network")}, "model.")
        for name in strays & _keys(network_class(chosen, may_import, *cls.networks)) - {"name"}:
            raise InputError(
                f"Unknown setting 'model.{name}'. Did you mean 'model.network_options.{name}'?"
            )
