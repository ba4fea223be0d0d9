"""Finds what a short name or a dotted path stands for: a model, a loss, a metric and so on."""

import importlib
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from tabtree.errors import InputError, unknown

_DOTTED = re.compile(r"[^\W\d]\w*(\.\w+)+")


class Name(str):
    """Names a class or function. If it was made from the object itself, `target` holds that."""

    target: Any = None

    @classmethod
    def of(cls, value: Any) -> "Name":
        """Returns a text as a name, or the dotted name of a class or function."""
        if isinstance(value, str):
            return value if isinstance(value, Name) else cls(value)
        if hasattr(value, "__qualname__"):
            name = cls(f"{value.__module__}.{value.__qualname__}")
        else:
            name = cls(f"<{type(value).__name__}>")
        name.target = value
        return name


def is_dotted(name: str) -> bool:
    """Returns whether `name` has the form `module.attribute`."""
    return _DOTTED.fullmatch(name) is not None


def find(kind: str, name: str, short: Mapping[str, Any], may_import: bool = True) -> Any:
    """Returns what `name` stands for: an entry of `short`, or a module or something within one.

    Args:
        kind: What is looked for, such as "optimiser", for error messages.
        name: A short name or a dotted path.
        short: What each short name stands for.
        may_import: False for a name read from a model file, which is not trusted. It is then found
            only if the user has imported its module already, and the caller must check what it is
            before calling it.
    """
    if isinstance(name, Name) and name.target is not None:
        return name.target
    if name in short:
        return short[name]
    if not is_dotted(name):
        raise unknown(kind, name, short) if short else _not_dotted(kind, name)

    target: Any = None
    path = ""
    for part in name.split("."):
        owner, path = path, f"{path}.{part}".lstrip(".")
        members = getattr(target, "__dict__", {})
        if path in sys.modules:
            target = sys.modules[path]
        elif part in members:
            target = members[part]
        elif owner and not (isinstance(target, ModuleType) and "__path__" in members):
            raise InputError(f"There is no {kind} {name!r}: {owner} has no {part!r}.")
        elif may_import:
            target = import_module(kind, name, path)
        else:
            module = re.sub(r"\.[A-Z].*", "", name)
            raise InputError(
                f"The {kind} {name!r} is not part of tabtree, and loading never imports what a "
                f"file names. If you trust it, run `import {module}` first, or give the command "
                f"--import {module}."
            )
    return target


def require_importable(name: str) -> None:
    """Refuses the name of a lambda or a local class, which another process could not find."""
    if isinstance(name, Name) and name.target is not None and "<" in name:
        raise InputError(
            f"No other process could find {name!r} by its name. Define it at the top level of a "
            "module that can be imported."
        )


def import_module(kind: str, name: str, module: str) -> ModuleType:
    """Imports `module` on the way to `name`, or raises an `InputError` that says why it cannot."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        is_absent = error.name == name.partition(".")[0]
        hint = " It must be installed, or in a folder on PYTHONPATH." if is_absent else ""
        raise InputError(f"Could not import the {kind} {name!r}: {error}.{hint}") from error


def _not_dotted(kind: str, name: str) -> InputError:
    return InputError(f"The {kind} {name!r} needs its module too, as in 'mylab.{name}'.")
