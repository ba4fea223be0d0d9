"""What a model's module must offer, and how one is found by name."""

import importlib
import pkgutil
import sys
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from tabtree import models
from tabtree.data.encoding.layout import Layout, Task
from tabtree.errors import InputError, unknown
from tabtree.models import baselines
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker

ConfigT = TypeVar("ConfigT", bound=ModelConfig)


@dataclass(frozen=True)
class Fitted(Generic[ConfigT]):
    """Everything that a prediction from encoded inputs depends on."""

    config: ConfigT
    task: Task
    layout: Layout
    variables: Variables


class Model(Protocol):
    """A module with these three names is a model."""

    Config: type[ModelConfig]

    def fit(self, config: Any, problem: Problem, seed: int, tracker: Tracker) -> Variables:
        """Nested dictionaries of arrays, which hold all that was learned or drawn at random."""

    def predict(self, fitted: Fitted[Any], inputs: Any) -> np.ndarray:
        """[rows, task.n_outputs]: probabilities, or standardised regression values."""


def model_names() -> list[str]:
    """Every folder in `models/` is a model, but for the baselines'."""
    folders = {module.name for module in pkgutil.iter_modules(models.__path__) if module.ispkg}
    return sorted(folders - {"baselines"})


def baseline_names() -> list[str]:
    return sorted(m.name for m in pkgutil.iter_modules(baselines.__path__) if not m.ispkg)


def find_model(name: str, may_import: bool = True) -> Model:
    """A built-in model, or by a dotted name such as `mylab.models.six`, one from elsewhere.

    A name read from a model file is not trusted: with `may_import=False`, a model from
    elsewhere is found only if the user has imported it already.
    """
    if name in model_names():
        module = importlib.import_module(f"{models.__name__}.{name}")
    elif name in baseline_names():
        module = importlib.import_module(f"{baselines.__name__}.{name}")
    elif "." not in name.strip("."):
        raise unknown("model", name, model_names() + baseline_names())
    elif name in sys.modules:
        module = sys.modules[name]
    elif not may_import:
        raise InputError(
            f"The model {name!r} is not part of tabtree, and loading never imports what a file "
            f"names. If you trust it, run `import {name}` first."
        )
    else:
        try:
            module = importlib.import_module(name)
        except (ImportError, TypeError) as error:
            raise InputError(f"Could not import the model {name!r}: {error}.") from error

    offered = vars(module)
    config = offered.get("Config")
    is_config = isinstance(config, type) and issubclass(config, ModelConfig)
    if not (is_config and "fit" in offered and "predict" in offered):
        raise InputError(
            f"{name!r} is not a model: it needs a `Config` that extends `ModelConfig`, a `fit` "
            "and a `predict`."
        )
    return cast(Model, module)
