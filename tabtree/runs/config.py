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

_PATH_AS_TEXT = pydantic.BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)


@settings
class DataConfig(UserDataSettings):
    """Holds the `data.` settings of a run: which data set, and which of its rows.

    Attributes:
        name: A set of the catalogue, `tfds:NAME`, a file, or a function's dotted name.
        split: The number of the repeat or fold.
        protocol: How to split a set that offers several ways. None takes its first.
        label: The number of one label of a multi-label set, to learn alone.
        hold_out: The share of the training rows that takes the validation rows' place.
        max_train_rows: Cuts the training rows to a random sample, the same for every seed.
        max_validation_rows: Cuts the validation rows likewise. 0 leaves none.
        max_test_rows: Cuts the test rows likewise. 0 leaves none.
        inner_fold: For nested cross-validation: cuts the training and validation rows anew into
            folds, validates on this one, and leaves no test rows.
        n_inner_folds: The number of those folds.
    """

    name: Annotated[Named, _PATH_AS_TEXT]
    split: Seed = 0
    protocol: str | None = None
    label: Natural | None = None
    hold_out: Rate = 0.0
    max_train_rows: Count | None = None
    max_validation_rows: Natural | None = None
    max_test_rows: Natural | None = None
    inner_fold: Natural | None = None
    n_inner_folds: Annotated[int, pydantic.Field(ge=2)] = 3


@settings
class RunConfig:
    """Holds every setting of one run.

    Attributes:
        seed: The model's randomness. `data.split` alone decides the rows.
        model_name: A built-in model's name, or the dotted name of your own.
        data: A `DataConfig`.
        model: The model's `Config`.
        init_from: A model file whose variables and preprocessing the training continues from.
        tensorboard: Whether to write TensorBoard events.
        checkpoint_seconds: The least time between two checkpoints.
    """

    seed: Seed
    model_name: Named
    # Not typed, since pydantic would then build them, and `resolve` does so with better messages.
    data: Any
    model: Any = None
    init_from: Annotated[str, _PATH_AS_TEXT] | None = None

    tensorboard: bool = False
    checkpoint_seconds: NonNegative = 30

    def result_settings(self) -> dict[str, Any]:
        """Returns the settings that can change the result, nested and as JSON would hold them."""
        values = json.loads(json.dumps(dataclasses.asdict(self)))
        return {key: value for key, value in values.items() if key not in OUTPUT_SETTINGS}


def resolve(values: Mapping[str, Any], may_import: bool = True) -> RunConfig:
    """Checks a run's settings, and fills in the defaults.

    Args:
        values: Nested settings, as a config file gives them.
        may_import: Whether the modules that the settings name may be imported.

    Raises:
        InputError: If a setting is unknown or out of its bounds.
    """
    _refuse_misplaced(values, may_import)
    config = build(RunConfig, values)
    name, variant_settings = as_variant(config.model_name, may_import)
    config_class = find_model(name, may_import).Config
    model_settings = {} if config.model is None else config.model
    if isinstance(model_settings, Mapping):
        model_settings = {**model_settings, **variant_settings}
        _refuse_network_fields(config_class, model_settings, may_import)
    data = build(DataConfig, config.data, "data.")
    model = build(config_class, model_settings, "model.")
    config = dataclasses.replace(config, model_name=name, data=data, model=model)
    if may_import:
        check_names(model)
    for text in texts_in(config):
        require_importable(text)
    return config


def _field_names(cls: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(cls)}


def _refuse_misplaced(values: Mapping[str, Any], may_import: bool) -> None:
    """Points `epochs` to `model.epochs`, which no spelling suggestion would find."""
    unknown_keys = values.keys() - _field_names(RunConfig)
    if not unknown_keys or not isinstance(values.get("model_name"), str):
        return
    model = find_model(as_variant(values["model_name"], may_import)[0], may_import)
    for group, cls in {"data": DataConfig, "model": model.Config}.items():
        for name in unknown_keys & _field_names(cls):
            raise InputError(f"Unknown setting {name!r}. Did you mean '{group}.{name}'?")


def _refuse_network_fields(cls: type, values: Mapping[str, Any], may_import: bool) -> None:
    """Points a field of the user's network to `model.network_options`."""
    unknown_keys = values.keys() - _field_names(cls)
    if issubclass(cls, NetworkConfig) and unknown_keys:
        config = build(cls, {"network": values.get("network")}, "model.")
        network = network_class(config, may_import, *cls.networks)
        for name in unknown_keys & _field_names(network) - {"name"}:
            raise InputError(
                f"Unknown setting 'model.{name}'. Did you mean 'model.network_options.{name}'?"
            )
