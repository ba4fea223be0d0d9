"""Makes a model of a Flax module with a field `n_outputs` and `__call__(features, train)`."""

import dataclasses
import functools
import inspect
import json
from dataclasses import dataclass
from typing import Annotated, Any

import flax.linen as nn
import jax
import numpy as np
import pydantic

from tabtree._utils.settings import Named, frozen, settings
from tabtree._utils.types import PyTree
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.layers.modules import call_options, contains_code, declared_fields, make_module
from tabtree.layers.sowing import SOWN_COLLECTIONS
from tabtree.training.config import TrainConfig
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@dataclass(frozen=True)
class ModuleLoss(Objective):
    """Trains a module that maps dense features to logits, with the task's loss."""

    network: nn.Module
    task: Task
    layout: Layout

    def fit(self, config: TrainConfig, problem: Problem, seed: int, tracker: Tracker) -> Variables:
        """Initialises the module, and returns its trained variables."""
        example = np.zeros((1, self.layout.n_dense), np.float32)
        variables = initialise(
            self.network, seed, example, **call_options(self.network, False, None)
        )
        if "params" not in variables:
            raise InputError(f"{type(self.network).__name__} has no parameters to train.")
        return train(self, variables, problem, config, seed, tracker)

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss, and every collection of the module but its parameters."""
        logits, changed = self.network.apply(
            variables,
            dense_features(batch.inputs, self.layout),
            **call_options(self.network, True, batch.real),
            rngs={"dropout": key, "params": jax.random.fold_in(key, 0)},  # which serves any other
            mutable=[*variables.keys() - {"params"}, *SOWN_COLLECTIONS],
        )
        if (shape := np.shape(logits)) != (len(batch.real), self.task.n_outputs):
            name = type(self.network).__name__
            raise InputError(f"{name} must give logits [rows, n_outputs], not the shape {shape}.")
        return self.task.loss(logits, batch.targets, batch.weights), dict(changed)

    def outputs(self, variables: Variables, inputs: PyTree) -> jax.Array:
        """Returns probabilities or standardised values, [rows, outputs]."""
        return self.task.outputs(self._logits(variables, inputs).astype(np.float32))

    def embed(self, variables: Variables, inputs: PyTree) -> Any:
        """Returns the module's `embed(features)`, or else the input of its last `nn.Dense`."""
        if inspect.isfunction(getattr(type(self.network), "embed", None)):
            features = dense_features(inputs, self.layout)
            return self.network.apply(variables, features, method="embed")
        dense_inputs = []

        def watch(method: Any, arguments: tuple, options: dict, context: Any) -> Any:
            if isinstance(context.module, nn.Dense) and context.method_name == "__call__":
                dense_inputs.append(arguments[0])
            return method(*arguments, **options)

        with nn.intercept_methods(watch):
            n_rows = len(self._logits(variables, inputs))
        if not dense_inputs or len(dense_inputs[-1]) != n_rows:
            raise InputError(f"Give {type(self.network).__name__} a method `embed(features)`.")
        return dense_inputs[-1].reshape(n_rows, -1)

    def _logits(self, variables: Variables, inputs: PyTree) -> Any:
        options = call_options(self.network, False, None)
        return self.network.apply(variables, dense_features(inputs, self.layout), **options)


class FlaxModel:
    """Fulfils the model contract for one module class, whose other fields become settings."""

    def __init__(self, module: type[nn.Module]) -> None:
        self.__name__, self._module = module.__name__, module
        fields = {field.name: field for field in declared_fields(module)}
        # Under another name, `train` would stay at its default, and dropout would never run.
        others = set(list(inspect.signature(module.__call__).parameters)[2:]) - {"mask"}
        if fields.pop("n_outputs", None) is None or (others and "train" not in others):
            raise InputError(
                f"To be a model, {module.__name__} needs a field `n_outputs`, and "
                "`__call__(self, features, train)`."
            )
        for name in fields.keys() & {field.name for field in dataclasses.fields(TrainConfig)}:
            raise InputError(
                f"The field {name!r} of {module.__name__} has the name of a training setting. "
                "Rename it."
            )
        self._settings = {
            name: setting for name, field in fields.items() if (setting := _as_setting(field))
        }
        defaults = {name: default for name, (_, default) in self._settings.items()}
        namespace = {
            "__annotations__": {name: kind for name, (kind, _) in self._settings.items()},
            **{name: value for name, value in defaults.items() if value is not dataclasses.MISSING},
            # No module holds this class, so pickle must be told how to make it again.
            "__reduce__": lambda config: (_config_of, (module, vars(config))),
        }
        self.Config: Any = settings(type("Config", (TrainConfig,), namespace))

    def fit(self, config: TrainConfig, problem: Problem, seed: int, tracker: Tracker) -> Variables:
        """Builds the module from the settings, and returns its trained variables."""
        objective = self._objective(config, problem.task, problem.layout, may_import=True)
        return objective.fit(config, problem, seed, tracker)

    def predict(self, fitted: Any, inputs: PyTree) -> np.ndarray:
        """Returns probabilities or standardised values, [rows, outputs]."""
        return self.as_forward(fitted).over_rows(inputs)

    def as_forward(self, fitted: Any) -> Forward:
        """Returns one fitted model as a JAX function, which a `TrainedModel` prepares once."""
        objective = self._objective(fitted.config, fitted.task, fitted.layout)
        return Forward.of(objective, fitted.variables)

    def embed(self, fitted: Any, inputs: PyTree) -> np.ndarray:
        """Returns the representation that the module's head reads, [rows, width]."""
        objective = self._objective(fitted.config, fitted.task, fitted.layout)
        return objective.over_rows(ModuleLoss.embed, fitted.variables, inputs)

    def _objective(
        self, config: TrainConfig, task: Task, layout: Layout, may_import: bool = False
    ) -> ModuleLoss:
        options = {
            name: getattr(config, name)
            for name, (kind, _) in self._settings.items()
            if kind is not _CODE or getattr(config, name) is not None
        }
        network = make_module(
            self._module, options, "The settings", may_import, n_outputs=task.n_outputs
        )
        return ModuleLoss(network, task, layout)


flax_model = functools.cache(FlaxModel)
_CODE: Any = Named | None  # a class or function by its name; None leaves the field's default


def _as_setting(field: dataclasses.Field) -> tuple[Any, Any] | None:
    """Returns a field's type and default as a setting, or None if no file could hold it."""
    default: Any = field.default
    kind: Any = field.type
    if field.default_factory is not dataclasses.MISSING:
        default = field.default_factory()
    if contains_code(field):
        return (Named, default) if default is dataclasses.MISSING else (_CODE, None)
    try:
        json.dumps(None if default is dataclasses.MISSING else default)
    except TypeError:
        return None
    try:
        adapter: Any = pydantic.TypeAdapter(kind)
        if default is not dataclasses.MISSING:
            adapter.validate_python(default)
    except (pydantic.ValidationError, pydantic.PydanticUserError):  # Flax checks no annotation
        kind = Any
    stored = default if default is dataclasses.MISSING else frozen(default)
    return Annotated[kind, pydantic.AfterValidator(frozen)], stored


def _config_of(module: Any, values: dict[str, Any]) -> Any:
    return flax_model(module).Config(**values)
