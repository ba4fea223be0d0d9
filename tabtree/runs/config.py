"""The settings of one run, checked and with every default filled in."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from tabtree.errors import InputError
from tabtree.models.contract import find_model
from tabtree.runs.config_files import OUTPUT_SETTINGS
from tabtree.settings import Count, Natural, NonNegative, Seed, build, settings


@settings
class DataConfig:
    name: str  # in the catalogue, or "tfds:NAME"
    split: Seed = 0  # which repeat or fold
    protocol: str | None = None  # for sets that have several; by default the first
    label: Natural | None = None  # of a multi-label set, to learn alone
    max_train_rows: Count | None = None  # a random sample, the same for every seed
    max_validation_rows: Natural | None = None  # they are scored after every epoch
    # For nested cross-validation: the training and validation rows are cut anew, with no test rows.
    inner_fold: Natural | None = None
    n_inner_folds: Annotated[int, pydantic.Field(ge=2)] = 3


@settings
class RunConfig:
    seed: Seed  # of the model; `data.split` decides the rows
    model_name: str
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
    model = find_model(config.model_name, may_import)
    return dataclasses.replace(
        config,
        data=build(DataConfig, config.data, "data."),
        model=build(model.Config, {} if config.model is None else config.model, "model."),
    )


def _refuse_misplaced(values: Mapping[str, Any], may_import: bool) -> None:
    """Points `epochs` to `model.epochs`, which no spelling suggestion would find."""
    strays = values.keys() - {field.name for field in dataclasses.fields(RunConfig)}
    if not strays or not isinstance(values.get("model_name"), str):
        return
    model = find_model(values["model_name"], may_import)
    groups: dict[str, Any] = {"data": DataConfig, "model": model.Config}
    for group, cls in groups.items():
        for name in strays & {field.name for field in dataclasses.fields(cls)}:
            raise InputError(f"Unknown setting {name!r}. Did you mean '{group}.{name}'?")
