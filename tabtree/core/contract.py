"""What a model's module must offer, and how one is found by name."""

import functools
import importlib
import pkgutil
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from tabtree._utils.names import Name, find, is_dotted
from tabtree.core.flax_adapter import flax_model
from tabtree.core.sklearn_adapter import SklearnModel, is_estimator_class
from tabtree.core.variants import NetworkConfig, network_class
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.layers.modules import is_module_class
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Problem, Variables
from tabtree.training.scoring.metrics import BUILTIN_METRICS
from tabtree.training.tasks import Loss, Task, find_loss
from tabtree.training.tracking import Tracker

# Models are found by name at run time, so nothing in `core` imports one.
_MODELS, _BASELINES = "tabtree.models", "tabtree.models.baselines"
ConfigT = TypeVar("ConfigT", bound=ModelConfig)


@dataclass(frozen=True)
class Fitted(Generic[ConfigT]):
    """Everything that a prediction from encoded inputs depends on."""

    config: ConfigT
    task: Task
    layout: Layout
    variables: Variables


class Model(Protocol):
    """A module with these three names is a model. It may add `embed`, called as `predict` is."""

    Config: type[ModelConfig]

    def fit(self, config: Any, problem: Problem, seed: int, tracker: Tracker) -> Variables:
        """Nested dictionaries of arrays, which hold all that was learned or drawn at random."""

    def predict(self, fitted: Fitted[Any], inputs: Any) -> np.ndarray:
        """[rows, task.n_outputs]: probabilities, or standardised regression values."""


def model_names() -> list[str]:
    """Every folder in `models/` is a model, but for the baselines'."""
    folders = {module.name for module in _modules_in(_MODELS) if module.ispkg}
    return sorted(folders - {"baselines"})


def baseline_names() -> list[str]:
    return sorted(m.name for m in _modules_in(_BASELINES) if not m.ispkg)


@functools.cache  # every prediction finds its model
def _modules_in(package: str) -> list[pkgutil.ModuleInfo]:
    return list(pkgutil.iter_modules(importlib.import_module(package).__path__))


def find_model(name: str, may_import: bool = True) -> Model:
    """A built-in model or, by a dotted name, a module under the contract, a bare Flax module or a
    scikit-learn estimator.
    """
    homes = {own: f"{_MODELS}.{own}" for own in model_names()}
    homes |= {own: f"{_BASELINES}.{own}" for own in baseline_names()}
    found = find("model", name, homes, may_import)
    if name in homes:
        found = importlib.import_module(found)
    if is_module_class(found):
        if (stock := as_variant(name, may_import)[0]) != name:
            raise InputError(f"{name!r} is a variant of {stock!r}. Make it that model's 'network'.")
        return cast(Model, flax_model(found))
    if is_estimator_class(found):
        return cast(Model, SklearnModel(found))
    offered = vars(found) if isinstance(found, ModuleType) else {}
    config = offered.get("Config")
    is_config = isinstance(config, type) and issubclass(config, ModelConfig)
    if not (is_config and "fit" in offered and "predict" in offered):
        raise InputError(
            f"{name!r} is not a model. Name a Flax module's class; a scikit-learn estimator's; or "
            "a Python module with a `Config` that extends `ModelConfig`, a `fit` and a `predict`."
        )
    return cast(Model, found)


def as_variant(name: str, may_import: bool = True) -> tuple[str, dict[str, Any]]:
    """A subclass of a built-in network stands for that model, with itself as its `network`."""
    if is_dotted(name) and is_module_class(found := find("model", name, {}, may_import)):
        for model in model_names():
            for stock, settings in getattr(find_model(model).Config, "networks", {}).items():
                if issubclass(found, stock):
                    return model, {"network": name, **settings}
    return name, {}


def check_names(config: ModelConfig) -> None:
    """Imports what the settings name, so that a typo is found before any work."""
    if config.monitor not in BUILTIN_METRICS:
        from tabtree.training.scoring.scorers import find_scorer

        find_scorer(config.monitor)
    if isinstance(config, TrainConfig):
        Optimiser.of(config)
        custom_loss(config)
    if isinstance(config, NetworkConfig):
        network_class(config, True, *config.networks)


def custom_loss(config: ModelConfig) -> Loss | None:
    # A model outside the package may have a `loss` of its own meaning, which is then no `Name`.
    name = getattr(config, "loss", None)
    return find_loss(name) if isinstance(name, Name) else None
