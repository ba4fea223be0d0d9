"""What a model's module must offer, and how one is found by name."""

import functools
import importlib
import pkgutil
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from tabtree._utils.names import Name, find, is_dotted
from tabtree._utils.types import PyTree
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
    """Holds everything that a prediction from encoded inputs depends on.

    Attributes:
        config: The model's settings.
        task: The kind of target, and the number of outputs.
        layout: The encoded columns.
        variables: What the model's `fit` returned.
    """

    config: ConfigT
    task: Task
    layout: Layout
    variables: Variables


class Model(Protocol):
    """Describes a model: a Python module with a `Config`, a `fit` and a `predict`.

    `docs/contract.md` shows one, and lists the functions that it may add, such as `embed`.
    """

    Config: type[ModelConfig]

    def fit(self, config: Any, problem: Problem, seed: int, tracker: Tracker) -> Variables:
        """Trains the model.

        Args:
            config: An instance of its `Config`.
            problem: The task and the encoded rows.
            seed: The seed of all its randomness.
            tracker: Gets a record after each epoch or round, and may hold a checkpoint.

        Returns:
            Nested dictionaries of arrays, which hold all that was learned or drawn at random.
        """

    def predict(self, fitted: Fitted[Any], inputs: PyTree) -> np.ndarray:
        """Returns probabilities or standardised values, [rows, n_outputs], for encoded rows."""


def model_names() -> list[str]:
    """Returns the names of the built-in models: every folder in `models/` but the baselines'."""
    folders = {module.name for module in _modules_in(_MODELS) if module.ispkg}
    return sorted(folders - {"baselines"})


def baseline_names() -> list[str]:
    """Returns the names of the baselines: every file in `models/baselines/`."""
    return sorted(m.name for m in _modules_in(_BASELINES) if not m.ispkg)


@functools.cache  # every prediction finds its model
def _modules_in(package: str) -> list[pkgutil.ModuleInfo]:
    return list(pkgutil.iter_modules(importlib.import_module(package).__path__))


def find_model(name: str, may_import: bool = True) -> Model:
    """Returns the model of this name.

    Args:
        name: A built-in model or baseline; or the dotted name of a Python module under the
            contract, of a Flax module's class, or of a scikit-learn estimator's.
        may_import: Whether a dotted name may be imported. It is false for one from a model file.
    """
    built_in = {short: f"{_MODELS}.{short}" for short in model_names()}
    built_in |= {short: f"{_BASELINES}.{short}" for short in baseline_names()}
    target = find("model", name, built_in, may_import)
    if name in built_in:
        target = importlib.import_module(target)
    if is_module_class(target):
        base, _ = as_variant(name, may_import)
        if base != name:
            raise InputError(f"{name!r} is a variant of {base!r}. Make it that model's 'network'.")
        return cast(Model, flax_model(target))
    if is_estimator_class(target):
        return cast(Model, SklearnModel(target))
    members = vars(target) if isinstance(target, ModuleType) else {}
    config = members.get("Config")
    is_config = isinstance(config, type) and issubclass(config, ModelConfig)
    if not (is_config and "fit" in members and "predict" in members):
        raise InputError(
            f"{name!r} is not a model. Name a Flax module's class; a scikit-learn estimator's; or "
            "a Python module with a `Config` that extends `ModelConfig`, a `fit` and a `predict`."
        )
    return cast(Model, target)


def as_variant(name: str, may_import: bool = True) -> tuple[str, dict[str, Any]]:
    """Returns the model that a name stands for, and the settings that it implies.

    A subclass of a built-in network stands for that model, with itself as the setting `network`.
    Any other name stands for itself.
    """
    cls = find("model", name, {}, may_import) if is_dotted(name) else None
    if cls is None or not is_module_class(cls):
        return name, {}
    for ancestor in cls.__mro__:  # the nearest, since one model's network may extend another's
        for model in model_names():
            networks = getattr(find_model(model).Config, "networks", {})
            if ancestor in networks:
                return model, {"network": name, **networks[ancestor]}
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
    """Returns the function that the setting `loss` names, or None if it is not given."""
    # A model outside the package may have a `loss` of its own meaning, which is then no `Name`.
    name = getattr(config, "loss", None)
    return find_loss(name) if isinstance(name, Name) else None
