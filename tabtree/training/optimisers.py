"""Finds optimisers by name, and takes their steps.

An optimiser is any function from a learning rate to an optax transformation.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import jax
import optax
import optax.contrib

from tabtree._utils.names import Name, find
from tabtree._utils.settings import FrozenDict
from tabtree._utils.types import PyTree
from tabtree.errors import InputError, listing
from tabtree.training import lookahead
from tabtree.training.config import TrainConfig

Factory = Callable[..., optax.GradientTransformation]
_PARAMETER_NAMES = {"momentum": ("momentum", "b1"), "beta2": ("b2",)}  # optax's, by setting


def amsgrad(
    learning_rate: float, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8
) -> optax.GradientTransformation:
    """Returns AMSGrad as PyTorch has it, with the running maximum taken before the bias correction.

    optax takes it after, which keeps the first steps' large estimates for good.
    """
    return optax.chain(
        optax.scale_by_amsgrad(b1, b2, eps, bias_correction_nu=False),
        optax.scale_by_schedule(lambda count: (1 - b2 ** (count + 1)) ** 0.5),
        optax.scale_by_learning_rate(learning_rate),
    )


def adam_l2(
    learning_rate: float,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
) -> optax.GradientTransformation:
    """Returns Adam on loss + weight_decay·|θ|²/2, which is what PyTorch's Adam means by a decay."""
    return optax.chain(
        optax.add_decayed_weights(weight_decay), optax.adam(learning_rate, b1, b2, eps)
    )


def sgd(
    learning_rate: float, momentum: float = 0.9, nesterov: bool = True
) -> optax.GradientTransformation:
    """Returns stochastic gradient descent, by default with Nesterov's momentum."""
    return optax.sgd(learning_rate, momentum, nesterov)


# Each parameter's update depends on that parameter alone, so padding changes none.
_ELEMENTWISE = (
    "adagrad",
    "adam",
    "adam_l2",
    "adamw",
    "amsgrad",
    "lion",
    "nadam",
    "nadamw",
    "rmsprop",
    "sgd",
)


@functools.cache
def _short_names() -> dict[str, Factory]:
    from_optax = {
        name: value
        for name, value in (vars(optax.contrib) | vars(optax)).items()
        if (inspect.isfunction(value) or isinstance(value, functools.partial))
        and "learning_rate" in next(iter(inspect.signature(value).parameters), "")
        and not name.startswith(("scale_", "_"))
        and name != "dpsgd"  # it needs each row's own gradient
    }
    return from_optax | {"adam_l2": adam_l2, "amsgrad": amsgrad, "sgd": sgd}


def ignores_setting(optimiser: str, setting: str) -> bool:
    """Returns whether a built-in optimiser has no parameter for "momentum" or "beta2"."""
    factory = _short_names().get(optimiser.rpartition("optax.")[2].removeprefix("contrib."))
    return factory is not None and not _parameters_for(factory, setting)


def _parameters_for(factory: Factory, setting: str) -> list[str]:
    parameters = inspect.signature(factory).parameters
    return [name for name in _PARAMETER_NAMES[setting] if name in parameters]


def _momentum_options(config: TrainConfig, factory: Factory) -> dict[str, Any]:
    """Returns the settings `momentum` and `beta2` under the optimiser's names for them."""
    options: dict[str, Any] = {}
    for setting in _PARAMETER_NAMES:
        value, names = getattr(config, setting), _parameters_for(factory, setting)
        if value is None:
            continue
        # A model's default was chosen for its default optimiser, and need not suit another.
        if not names and value != getattr(type(config), setting):
            others = listing(list(inspect.signature(factory).parameters)[1:], 12) or "it has none"
            raise InputError(
                f"The optimiser {config.optimiser!r} takes no {setting!r}. Leave that setting out, "
                f"or give 'optimiser_options' one of its own parameters: {others}."
            )
        options |= dict.fromkeys(names, value)
    return options


def _is_elementwise(factory: Factory) -> bool:
    return any(factory is _short_names()[name] for name in _ELEMENTWISE)


@dataclass(frozen=True)
class Optimiser:
    """Holds the part of an optimiser that is compiled in.

    The learning rate and the weight decay are arguments of a step, so changing them compiles
    nothing.

    Attributes:
        factory: The function from a learning rate to an optax transformation.
        options: Its keyword arguments.
        weight_decay_mode: "after_update" if the factory takes no weight decay, so `step` applies
            it; "per_step" if the factory gets each step's; "in_options" if it gets a fixed one.
        clip_norm: The greatest norm of the gradient, or None.
    """

    factory: Factory
    options: FrozenDict
    weight_decay_mode: Literal["after_update", "per_step", "in_options"]
    clip_norm: float | None

    @classmethod
    def of(cls, config: TrainConfig) -> Self:
        """Returns the optimiser that the settings describe, or says what is wrong with them."""
        factory = find("optimiser", config.optimiser, _short_names())
        if not callable(factory):
            raise InputError(
                f"The optimiser {config.optimiser!r} must be a function of the learning rate."
            )
        takes_weight_decay = "weight_decay" in inspect.signature(factory).parameters
        options = _momentum_options(config, factory)
        if takes_weight_decay:
            options["weight_decay"] = config.weight_decay
        for name, value in config.optimiser_options.items():
            options[name] = value.target if isinstance(value, Name) else value
        try:
            _ = factory(config.learning_rate, **options).update
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The optimiser {config.optimiser!r} gives no optax transformation from a "
                f"learning rate and the 'optimiser_options' {options}: {error}."
            ) from error

        if not takes_weight_decay:
            return cls(factory, FrozenDict(options), "after_update", config.clip_norm)
        # Another factory might read the weight decay in Python, and so need a plain number.
        if _is_elementwise(factory) and "weight_decay" not in config.optimiser_options:
            options["weight_decay"] = 0.0
            return cls(factory, FrozenDict(options), "per_step", config.clip_norm)
        return cls(factory, FrozenDict(options), "in_options", config.clip_norm)

    @property
    def is_elementwise(self) -> bool:
        """Whether each parameter's update depends on that parameter alone."""
        return _is_elementwise(self.factory)

    def init(self, params: PyTree) -> PyTree:
        """Returns the optimiser's state before the first step."""
        return lookahead.init(self.factory(1.0, **self.options), params)

    def step(
        self,
        state: PyTree,
        params: PyTree,
        learning_rate: jax.Array,
        weight_decay: jax.Array,
        loss_fn: Callable[[PyTree], jax.Array],
        loss: jax.Array,
        gradients: PyTree,
    ) -> tuple[PyTree, PyTree]:
        """Takes one step.

        Args:
            state: The optimiser's state.
            params: The parameters.
            learning_rate: This step's learning rate.
            weight_decay: This step's weight decay.
            loss_fn: The batch's loss as a function of the parameters, for line searches and Sophia.
            loss: Its value at `params`.
            gradients: Its gradient there.

        Returns:
            The new state, and the new parameters.
        """
        if self.clip_norm is not None:
            clip = optax.clip_by_global_norm(self.clip_norm)
            gradients, _ = clip.update(gradients, optax.EmptyState())
        options = dict(self.options)
        if self.weight_decay_mode == "per_step":
            options["weight_decay"] = weight_decay
        transformation = optax.with_extra_args_support(self.factory(learning_rate, **options))
        loss_keyword = "obj_fn" if self.factory is optax.contrib.sophia else "value_fn"
        extras = {"value": loss, "grad": gradients, loss_keyword: loss_fn}
        try:
            updates, state = lookahead.update(transformation, gradients, state, params, **extras)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"The setting 'optimiser' fails in a step: {error}") from error
        if self.weight_decay_mode == "after_update":
            updates = optax.tree.add_scale(updates, -learning_rate * weight_decay, params)
        return state, optax.apply_updates(params, updates)
