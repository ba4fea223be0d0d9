"""A name is a short name or a dotted path, for a model, a loss, a metric and all else alike."""

import importlib
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from tabtree.errors import InputError, unknown

_DOTTED = re.compile(r"[^\W\d]\w*(\.\w+)+")


class Name(str):
    """In Python a class or function may stand for its name. The name then keeps hold of it."""

    target: Any = None

    @classmethod
    def of(cls, value: Any) -> "Name":
        if isinstance(value, str):
            return value if isinstance(value, Name) else cls(value)
        if hasattr(value, "__qualname__"):
            name = cls(f"{value.__module__}.{value.__qualname__}")
        else:
            name = cls(f"<{type(value).__name__}>")
        name.target = value
        return name


def is_dotted(name: str) -> bool:
    return _DOTTED.fullmatch(name) is not None


def find(kind: str, name: str, short: Mapping[str, Any], may_import: bool = True) -> Any:
    """What `name` stands for: an entry of `short`, or a module or something within one.

    A name read from a model file is not trusted. With `may_import=False` it is found only if the
    user has imported its module already, and the caller must check what it is before calling it.
    """
    if isinstance(name, Name) and name.target is not None:
        return name.target
    if name in short:
        return short[name]
    if not is_dotted(name):
        raise unknown(kind, name, short) if short else _not_dotted(kind, name)

    found: Any = None
    path = ""
    for part in name.split("."):
        owner, path = path, f"{path}.{part}".lstrip(".")
        members = getattr(found, "__dict__", {})
        if path in sys.modules:
            found = sys.modules[path]
        elif part in members:
            found = members[part]
        elif owner and not (isinstance(found, ModuleType) and "__path__" in members):
            raise InputError(f"There is no {kind} {name!r}: {owner} has no {part!r}.")
        elif may_import:
            found = import_module(kind, name, path)
        else:
            module = re.sub(r"\.[A-Z].*", "", name)
            raise InputError(
                f"The {kind} {name!r} is not part of tabtree, and loading never imports what a "
                f"file names. If you trust it, run `import {module}` first, or give the command "
                f"--import {module}."
            )
    return found


def require_importable(name: str) -> None:
    """For a name that is written down, for another process to find."""
    if isinstance(name, Name) and name.target is not None and "<" in name:
        raise InputError(
            f"No other process could find {name!r} by its name. Define it at the top level of a "
            "module that can be imported."
        )


def import_module(kind: str, name: str, module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        is_absent = error.name == name.partition(".")[0]
        hint = " It must be installed, or in a folder on PYTHONPATH." * is_absent
        raise InputError(f"Could not import the {kind} {name!r}: {error}.{hint}") from error


def _not_dotted(kind: str, name: str) -> InputError:
    return InputError(f"The {kind} {name!r} needs its module too, as in 'mylab.{name}'.")
