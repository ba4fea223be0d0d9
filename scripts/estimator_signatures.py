"""Writes tabtree/estimators/signatures.pyi, which shows editors the estimators' parameters.

An estimator's `__init__` is made from its model's `Config` at run time, where no type checker
looks. Run this after adding, removing or changing a setting or an estimator's default:

    python scripts/estimator_signatures.py
"""

import json
import types
import typing
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pydantic

from tabtree import estimators
from tabtree._utils.settings import Named
from tabtree.estimators.loading import ESTIMATORS
from tabtree.estimators.parameters import Parameter, parameters_of

STUB = Path(estimators.__file__).with_name("signatures.pyi")
_HEADER = """\
# Written by scripts/estimator_signatures.py, for editors and type checkers. Do not edit.
# fmt: off

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.random import RandomState

from tabtree.estimators import blend, graphs, networks, tables
"""


def stub_text() -> str:
    """Returns the stub: each estimator, as a subclass of itself with a typed `__init__`."""
    blocks = [_HEADER]
    for name, estimator in sorted(ESTIMATORS.items()):
        is_classifier = estimator._task() == "classification"
        parameters = parameters_of(estimator._config_class(), estimator._defaults, is_classifier)
        lines = [
            f"class {name}({estimator.__module__.rpartition('.')[2]}.{name}):",
            "    def __init__(",
            "        self,",
            "        *,",
            *(f"        {_declaration(parameter)}," for parameter in parameters),
            "    ) -> None: ...\n",
        ]
        blocks.append("\n".join(lines))
    return "\n".join(blocks)


def _declaration(parameter: Parameter) -> str:
    choices = _choices(parameter.annotation)
    takes_auto = parameter.default == "auto" or _lets_auto_through(parameter.annotation)
    if takes_auto and not any('"auto"' in choice for choice in choices):
        choices.append('Literal["auto"]')
    if parameter.default is None:
        choices.append("None")
    union = " | ".join(sorted(dict.fromkeys(choices), key=lambda choice: choice == "None"))
    return f"{parameter.name}: {union} = {_literal(parameter.default)}"


def _choices(annotation: object) -> list[str]:
    """Returns the members of a type's union as source text, without pydantic's constraints."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated and typing.get_args(Named)[1] in arguments:
        # A class or a function may stand for its name.
        return ["str", "Callable[..., Any]"]
    if origin is typing.Annotated:
        return _choices(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [choice for member in arguments for choice in _choices(member)]
    if origin is typing.Literal:
        return [f"Literal[{', '.join(map(_literal, arguments))}]"]
    if origin is tuple:  # any sequence is accepted, and its items are checked in `fit`
        return ["Sequence[Any]"]
    if origin in (dict, Mapping):
        return [f"Mapping[{', '.join(' | '.join(_choices(part)) for part in arguments)}]"]
    if origin is Callable:
        return ["Callable[..., Any]"]
    if annotation in (bool, int, float, str, typing.Any, np.random.RandomState):
        return [typing.cast(type, annotation).__name__]
    if annotation is types.NoneType:
        return ["None"]
    raise TypeError(f"Teach this script to write the type {annotation!r}.")


def _lets_auto_through(annotation: object) -> bool:
    """Returns whether a number's validator also accepts "auto", as that of `batch_size` does."""
    if _choices(annotation) not in (["int"], ["float"]):
        return False
    try:
        return pydantic.TypeAdapter(annotation).validate_python("auto") == "auto"
    except pydantic.ValidationError:
        return False


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return "..."
    return json.dumps(value) if isinstance(value, str) else repr(value)


if __name__ == "__main__":
    STUB.write_text(stub_text(), "utf-8")
    print(f"Wrote {STUB}")
