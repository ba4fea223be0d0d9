"""Frozen, validated dataclasses for settings."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic

from tabtree._utils.names import Name
from tabtree.errors import InputError, unknown

T = TypeVar("T")

Count = Annotated[int, pydantic.Field(ge=1)]
Natural = Annotated[int, pydantic.Field(ge=0)]
Seed = Annotated[int, pydantic.Field(ge=0, lt=2**32)]
Positive = Annotated[float, pydantic.Field(gt=0)]
NonNegative = Annotated[float, pydantic.Field(ge=0)]
Rate = Annotated[float, pydantic.Field(ge=0, lt=1)]
Share = Annotated[float, pydantic.Field(gt=0, le=1)]


class FrozenDict(dict[str, Any]):
    """Is a dictionary that is never changed and can be hashed, so that it can key a compilation."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def frozen(value: Any) -> Any:
    """Makes a value hashable: lists become tuples, dictionaries frozen, and functions names."""
    if isinstance(value, Mapping):
        return FrozenDict({key: frozen(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return Name.of(value) if callable(value) else value


def _as_name(value: Any) -> Name:
    if not (isinstance(value, str) or callable(value)):
        raise ValueError("should be a name")
    return Name.of(value)


Named = Annotated[str, pydantic.PlainValidator(_as_name)]  # see `tabtree._utils.names`
Options = Annotated[dict[str, Any], pydantic.AfterValidator(frozen)]  # keywords to pass on


def no_options() -> Any:
    """Returns the default of a setting of the type `Options`: an empty dictionary."""
    return dataclasses.field(default_factory=FrozenDict)


def texts_in(value: Any) -> Iterator[str]:
    """Yields every string among some settings, at any depth. The names are among them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(item)
    elif dataclasses.is_dataclass(value):
        yield from texts_in(vars(value))


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Makes a frozen, keyword-only dataclass that checks types and bounds and refuses typos.

    Args:
        cls: A class whose annotated attributes are the settings, such as a subclass of
            `TrainConfig`.

    Returns:
        The dataclass.

    Example:
        >>> @settings
        ... class Config:
        ...     depth: int = 3
        >>> Config(depth="4").depth
        4
    """
    rules = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())
    return pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=rules)  # type: ignore[return-value]


def build(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Returns `cls(**values)`, with mistakes reported as one plain sentence each.

    `prefix` is the place of these settings in a larger config, such as "model.".
    """
    if not isinstance(values, Mapping):
        raise InputError(f"{prefix.rstrip('.')!r} is a group of settings, not {values!r}.")
    fields = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
    for name in values:
        if name not in fields:
            raise unknown("setting", name, fields, prefix)
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        raise InputError(" ".join(_sentence(p, prefix) for p in error.errors())) from None


def changed_settings(config: Any) -> dict[str, Any]:
    """Returns the fields of a dataclass of settings whose values differ from their defaults."""
    changed = {}
    for field in dataclasses.fields(config):
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if getattr(config, field.name) != default:
            changed[field.name] = getattr(config, field.name)
    return changed


def _sentence(problem: Mapping[str, Any], prefix: str) -> str:
    if not problem["loc"]:  # raised by a __post_init__
        return str(problem["ctx"]["error"])
    name = f"{prefix}{problem['loc'][0]}"
    if problem["type"] == "missing":
        return f"The setting {name!r} is required."
    rule = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"The setting {name!r} is {problem['input']!r}, but {rule[0].lower()}{rule[1:]}."
