"""Turns a program's float constants into data, so that runs which differ in them share it.

Dropout rates and momenta are such constants: fields of a module, or an optimiser's options.
"""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import FrozenDict
from tabtree.training.objective import Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.steps import Program

FieldPath = tuple[str, ...]  # such as ("objective", "network", "dropout")


def floats_in(value: Any) -> dict[FieldPath, float]:
    """Returns the floats among the fields of a program or of one of its parts, at any depth."""
    if isinstance(value, float):
        return {(): value}
    return {
        (name, *path): number
        for name, part in _parts(value).items()
        for path, number in floats_in(part).items()
    }


def without_floats(value: Any) -> object:
    """Returns a key that is equal for programs that differ only in their floats."""
    if isinstance(value, float):
        return float
    parts = tuple((name, without_floats(part)) for name, part in _parts(value).items())
    return (type(value), parts) if parts else value


def with_floats(value: Any, floats: Mapping[FieldPath, float | jax.Array]) -> Any:
    """Returns a copy of a program or of one of its parts, with these floats replaced."""
    if not floats or () in floats:
        return floats.get((), value)
    changed = {}
    for name, part in _parts(value).items():
        floats_of_part = {path[1:]: new for path, new in floats.items() if path[0] == name}
        if floats_of_part:
            changed[name] = with_floats(part, floats_of_part)
    if isinstance(value, FrozenDict):
        return FrozenDict(value | changed)
    replace: Any = nn.Module.clone if isinstance(value, nn.Module) else dataclasses.replace
    return replace(value, **changed)


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, FrozenDict):
        return value
    if not isinstance(value, Program | Objective | Optimiser | nn.Module):
        return {}
    if not type(value).__dataclass_params__.eq:  # type: ignore[union-attr]
        return {}  # it equals only itself
    return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}


def traced_dropout() -> contextlib.AbstractContextManager:
    """Returns a context in which `nn.Dropout` takes a traced rate, and draws its usual mask."""

    def intercept(method: Any, arguments: tuple, options: dict, context: Any) -> Any:
        layer = context.module
        is_call = type(layer) is nn.Dropout and context.method_name == "__call__"
        if is_call and isinstance(layer.rate, jax.Array):
            return _dropout(layer, *arguments, **options)
        return method(*arguments, **options)

    return nn.intercept_methods(intercept)


def _dropout(
    layer: nn.Dropout,
    inputs: jax.Array,
    deterministic: bool | None = None,
    rng: jax.Array | None = None,
) -> jax.Array:
    if nn.merge_param("deterministic", layer.deterministic, deterministic):
        return inputs
    shared = {axis % inputs.ndim for axis in layer.broadcast_dims}
    shape = [1 if axis in shared else size for axis, size in enumerate(inputs.shape)]
    key = layer.make_rng(layer.rng_collection) if rng is None else rng
    keep_prob = 1 - layer.rate
    scale = jnp.where(jax.random.bernoulli(key, keep_prob, shape), 1 / keep_prob, 0)
    return inputs * scale.astype(inputs.dtype)
