"""Making Flax modules from names and options, and calling those that users wrote."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.names import Name, find
from tabtree.errors import InputError, unknown

_ACTIVATIONS = {name: value for name, value in vars(jax.nn).items() if callable(value)}


def is_module_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, nn.Module)


def declared_fields(cls: type[nn.Module]) -> list[dataclasses.Field]:
    return [f for f in dataclasses.fields(cls) if f.init and f.name not in ("parent", "name")]


def is_stock(module: Any) -> bool:
    """Whether it is of one of tabtree's own classes, with no part swapped."""
    if not (isinstance(module, nn.Module) and type(module).__module__.startswith("tabtree.")):
        return False
    parts = (field for field in declared_fields(type(module)) if callable(field.default))
    return all(getattr(module, field.name) is field.default for field in parts)


def contains_code(field: dataclasses.Field) -> bool:
    """Whether its value is a class, a function or a dtype, which settings give by name."""
    annotation = str(field.type)
    is_typed = "Callable" in annotation or "type[" in annotation
    return callable(field.default) or is_typed or field.name.endswith("dtype")


def make_module(
    cls: type[nn.Module], options: Mapping[str, Any], setting: str, may_import: bool, **fixed: Any
) -> Any:
    """`cls(**fixed, **options)`. `setting` says where the user gave the options."""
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
        values = {name: _value(fields[name], own, may_import) for name, own in options.items()}
        return cls(**fixed, **values)
    except (InputError, TypeError) as error:
        raise InputError(f"{setting} do not suit {cls.__name__}: {error}") from error


def _value(field: dataclasses.Field, value: Any, may_import: bool) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_value(field, own, may_import) for own in value)
    if not (isinstance(value, Name) or (isinstance(value, str) and contains_code(field))):
        return value
    if field.name.endswith("dtype"):
        return jnp.dtype(value.rpartition(".")[2])
    # A model file may hold this name, so it must not lead to just any function.
    found = find(f"value of {field.name!r}", value, _ACTIVATIONS, may_import)
    if not (contains_code(field) and (is_module_class(found) or found in _ACTIVATIONS.values())):
        raise InputError(
            f"{value!r} is neither a Flax module class nor one of jax.nn's functions, or "
            f"{field.name!r} is not a field for those. Make it that field's default in a subclass."
        )
    return found


def make_part(part: Callable[..., Any], **offered: Any) -> Any:
    """A sub-module, given those of the keywords that it has fields for."""
    taken = inspect.signature(part).parameters
    return part(**{name: value for name, value in offered.items() if name in taken})


def call_options(module: nn.Module, train: bool, mask: Any) -> dict[str, Any]:
    """`train` and `mask`, as far as the module's `__call__` takes them."""
    names = inspect.signature(type(module).__call__).parameters
    return {name: value for name, value in (("train", train), ("mask", mask)) if name in names}


def overrides(module: nn.Module, base: type[nn.Module], method: str) -> bool:
    return getattr(type(module), method) is not getattr(base, method)


def cast(dtype: Any, *arrays: Any) -> list[jax.Array]:
    """In `dtype` or, if that is None, in the widest of their own types, as Flax's layers do."""
    return list(nn.dtypes.promote_dtype(*arrays, dtype=dtype))
