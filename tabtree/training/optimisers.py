"""Optimisers by name: any function from a learning rate to an optax transformation."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import jax
import optax
import optax.contrib

from tabtree._utils.names import Name, find
from tabtree._utils.settings import FrozenDict
from tabtree.errors import InputError, listing
from tabtree.training.config import TrainConfig

Factory = Callable[..., optax.GradientTransformation]
_PARAMETER_NAMES = {"momentum": ("momentum", "b1"), "beta2": ("b2",)}  # optax's, by setting


def amsgrad(
    learning_rate: float, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8
) -> optax.GradientTransformation:
    """As in PyTorch, the running maximum is taken before the bias correction.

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
    """Adam on the loss + weight_decay·|θ|²/2, which is what PyTorch's Adam means by a decay."""
    return optax.chain(
        optax.add_decayed_weights(weight_decay), optax.adam(learning_rate, b1, b2, eps)
    )


def sgd(
    learning_rate: float, momentum: float = 0.9, nesterov: bool = True
) -> optax.GradientTransformation:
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
    stock = {
        name: value
        for name, value in (vars(optax.contrib) | vars(optax)).items()
        if (inspect.isfunction(value) or isinstance(value, functools.partial))
        and "learning_rate" in next(iter(inspect.signature(value).parameters), "")
        and not name.startswith(("scale_", "_"))
        and name != "dpsgd"  # it needs each row's own gradient
    }
    return stock | {"adam_l2": adam_l2, "amsgrad": amsgrad, "sgd": sgd}


def ignores_setting(optimiser: str, setting: str) -> bool:
    """Returns whether a built-in optimiser has no parameter for "momentum" or "beta2"."""
    factory = _short_names().get(optimiser.rpartition("optax.")[2].removeprefix("contrib."))
    return factory is not None and not _parameters_for(factory, setting)


def _parameters_for(factory: Factory, setting: str) -> list[str]:
    parameters = inspect.signature(factory).parameters
    return [name for name in _PARAMETER_NAMES[setting] if name in parameters]


def _momentum_options(config: TrainConfig, factory: Factory) -> dict[str, Any]:
    """Returns the settings `momentum` and `beta2` under the optimiser's names for them."""
    options = {}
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


class _WithSlowWeights(NamedTuple):
    """The state of `optax.lookahead`, with its slow weights. The network holds the fast ones."""

    inner: Any
    slow: Any


def _is_lookahead(state: Any) -> bool:
    return isinstance(state, optax.LookaheadState)


@contextlib.contextmanager
def _without_lookahead_notice() -> Iterator[None]:
    """Hides optax's notice that lookahead was given the fast weights alone, as is meant here."""

    def is_other(record: logging.LogRecord) -> bool:
        return "passed to lookahead init" not in record.getMessage()

    logging.getLogger("absl").addFilter(is_other)
    try:
        yield
    finally:
        logging.getLogger("absl").removeFilter(is_other)


@dataclass(frozen=True)
class Optimiser:
    """All that is compiled in. The learning rate and the weight decay are arguments of a step."""

    factory: Factory
    options: FrozenDict
    # How the weight decay is applied: after the update, by the factory, or as one of `options`.
    decay: Literal["after", "given", "fixed"]
    clip_norm: float | None

    @classmethod
    def of(cls, config: TrainConfig) -> Self:
        factory = find("optimiser", config.optimiser, _short_names())
        if not callable(factory):
            raise InputError(f"The optimiser {config.optimiser!r} must be a function of the rate.")
        taken = inspect.signature(factory).parameters
        options = _momentum_options(config, factory)
        if "weight_decay" in taken:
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
        if "weight_decay" not in taken:
            return cls(factory, FrozenDict(options), "after", config.clip_norm)
        # Another factory might read it in Python, and so need a plain number.
        if _is_elementwise(factory) and "weight_decay" not in config.optimiser_options:
            return cls(
                factory, FrozenDict(options | {"weight_decay": 0.0}), "given", config.clip_norm
            )
        return cls(factory, FrozenDict(options), "fixed", config.clip_norm)

    @property
    def is_elementwise(self) -> bool:
        return _is_elementwise(self.factory)

    def init(self, params: Any) -> Any:
        with _without_lookahead_notice():
            state = self.factory(1.0, **self.options).init(params)
        has_lookahead = any(map(_is_lookahead, jax.tree.leaves(state, is_leaf=_is_lookahead)))
        return _WithSlowWeights(state, params) if has_lookahead else state

    def step(
        self,
        state: Any,
        params: Any,
        rate: jax.Array,
        decay: jax.Array,
        loss: Callable[[Any], jax.Array],
        value: jax.Array,
        gradients: Any,
    ) -> tuple[Any, Any]:
        """The new state and parameters. Only line searches and Sophia call `loss`."""
        if self.clip_norm is not None:
            clip = optax.clip_by_global_norm(self.clip_norm)
            gradients, _ = clip.update(gradients, optax.EmptyState())
        options = self.options | ({"weight_decay": decay} if self.decay == "given" else {})
        transformation = optax.with_extra_args_support(self.factory(rate, **options))
        named = {"obj_fn" if self.factory is optax.contrib.sophia else "value_fn": loss}
        update = functools.partial(transformation.update, value=value, grad=gradients, **named)
        try:
            if isinstance(state, _WithSlowWeights):
                both = optax.LookaheadParams(fast=params, slow=state.slow)
                (updates, slow_updates), inner = update(gradients, state.inner, both)
                state = _WithSlowWeights(inner, optax.apply_updates(state.slow, slow_updates))
            else:
                updates, state = update(gradients, state, params)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"The setting 'optimiser' fails in a step: {error}") from error
        if self.decay == "after":
            updates = optax.tree.add_scale(updates, -rate * decay, params)
        return state, optax.apply_updates(params, updates)
