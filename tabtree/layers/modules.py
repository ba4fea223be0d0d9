"""Builds Flax modules from names and options, and calls those that users wrote."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from tabtree._utils.names import Name, find
from tabtree._utils.types import DType
from tabtree.errors import InputError, unknown

_ACTIVATIONS = {name: value for name, value in vars(jax.nn).items() if callable(value)}


def is_module_class(value: Any) -> bool:
    """Returns whether `value` is a subclass of `nn.Module`."""
    return isinstance(value, type) and issubclass(value, nn.Module)


def declared_fields(cls: type[nn.Module]) -> list[dataclasses.Field]:
    """Returns a module's fields, without the `parent` and `name` that Flax adds."""
    return [f for f in dataclasses.fields(cls) if f.init and f.name not in ("parent", "name")]


def is_stock(module: Any) -> bool:
    """Returns whether `module` is of one of tabtree's classes, with no part swapped."""
    if not (isinstance(module, nn.Module) and type(module).__module__.startswith("tabtree.")):
        return False
    parts = (field for field in declared_fields(type(module)) if callable(field.default))
    return all(getattr(module, field.name) is field.default for field in parts)


def contains_code(field: dataclasses.Field) -> bool:
    """Returns whether a field holds a class, a function or a dtype, which settings give by name."""
    annotation = str(field.type)
    is_typed = "Callable" in annotation or "type[" in annotation
    return callable(field.default) or is_typed or field.name.endswith("dtype")


def make_module(
    cls: type[nn.Module], options: Mapping[str, Any], setting: str, may_import: bool, **fixed: Any
) -> Any:
    """Returns `cls(**fixed, **options)`, with mistakes in the user's options named.

    Args:
        cls: The module's class.
        options: The user's values for its fields. A class, function or dtype may be given by name.
        setting: What error messages call those options.
        may_import: Whether such a name may be imported. It is false for names from a model file.
        **fixed: The fields that the data and the model's settings decide.
    """
    fields = {field.name: field for field in declared_fields(cls)}
    for name, field in fields.items():
        assigned = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
        if field.default is not dataclasses.MISSING and assigned is not field.default:
            raise InputError(
                f"{cls.__name__} assigns {name!r} without a type, which Flax ignores. Write it as "
                f"a field: `{name}: {'type' if contains_code(field) else 'TYPE'} = ...`."
            )
    try:
        for name in options.keys() - fields.keys():
            raise unknown("field", name, fields.keys() - fixed.keys())
        for name in options.keys() & fixed.keys():
            raise InputError(f"{name!r} is decided by the data or by a setting of its own.")
        values = {name: _resolve(fields[name], options[name], may_import) for name in options}
        return cls(**fixed, **values)
    except (InputError, TypeError) as error:
        raise InputError(f"{setting} do not suit {cls.__name__}: {error}") from error


def _resolve(field: dataclasses.Field, value: Any, may_import: bool) -> Any:
    """Returns a field's value, with names replaced by what they stand for."""
    if isinstance(value, list | tuple):
        return tuple(_resolve(field, item, may_import) for item in value)
    if not (isinstance(value, Name) or (isinstance(value, str) and contains_code(field))):
        return value
    if field.name.endswith("dtype"):
        return jnp.dtype(value.rpartition(".")[2])
    # A model file may hold this name, so it must not lead to just any function.
    target = find(f"value of {field.name!r}", value, _ACTIVATIONS, may_import)
    if not (contains_code(field) and (is_module_class(target) or target in _ACTIVATIONS.values())):
        raise InputError(
            f"{value!r} is neither a Flax module class nor one of jax.nn's functions, or "
            f"{field.name!r} is not a field for those. Make it that field's default in a subclass."
        )
    return target


def make_part(part: Callable[..., Any], **offered: Any) -> Any:
    """Builds a sub-module from those of the keywords that it has fields for."""
    parameters = inspect.signature(part).parameters
    return part(**{name: value for name, value in offered.items() if name in parameters})


def call_options(module: nn.Module, train: bool, mask: jax.Array | None) -> dict[str, Any]:
    """Returns `train` and `mask` as keywords, as far as the module's `__call__` takes them."""
    names = inspect.signature(type(module).__call__).parameters
    return {name: value for name, value in (("train", train), ("mask", mask)) if name in names}


def overrides(module: nn.Module, base: type[nn.Module], method: str) -> bool:
    """Returns whether the module's class replaces this method of `base`."""
    return getattr(type(module), method) is not getattr(base, method)


def cast(dtype: DType, *arrays: ArrayLike) -> list[jax.Array]:
    """Casts the arrays to `dtype` or, if that is None, to the widest of their types."""
    return list(nn.dtypes.promote_dtype(*arrays, dtype=dtype))
