"""Failures that a user can act on. The command line prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Says that a setting, a file or a piece of data is wrong. The message names the cause."""


class InputTypeError(InputError, TypeError):
    """Says that a value is of a type that cannot be used."""


class MissingLibraryError(InputError):
    """Says that one of the package's extras is not installed."""


class DivergenceError(FloatingPointError):
    """Says that the training loss or the weights stopped being finite."""


def unknown(kind: str, name: str, known: Iterable[str], prefix: str = "") -> InputError:
    """Returns the error for a name that is not in `known`, which suggests the nearest ones."""
    choices = sorted(known)
    by_lower = {choice.lower(): choice for choice in choices}
    near = [choice for choice in choices if name.lower() == choice.lower().rpartition("/")[2]]
    near = near or [by_lower[m] for m in difflib.get_close_matches(name.lower(), by_lower, n=2)]
    if near:
        hint = "Did you mean " + " or ".join(repr(prefix + choice) for choice in near) + "?"
    else:
        hint = f"The choices are: {listing(choices, limit=40)}."
    return InputError(f"Unknown {kind} {prefix + name!r}. {hint}")


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Joins names by commas. Those beyond `limit` are only counted."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def import_optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports a dependency that only one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingLibraryError(
            f"{purpose} needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f"Install the '{extra}' extra: pip install '.[{extra}]' in the tabtree checkout."
        ) from error
