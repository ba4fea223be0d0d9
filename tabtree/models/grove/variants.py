"""Lets a user's variant of DOFEN, or of one of its parts, run as the same variant of Grove."""

import inspect
from typing import Any

# Equal networks share their compiled programs, so each pair must always give the same class.
_DERIVED: dict[tuple[type, type], type] = {}


def on_top_of(variant: type, base: type) -> Any:
    """Returns the Flax module `variant` as if it were derived from `base`, a sibling of it.

    What the variant overrides wins, and its calls of `super()` reach `base`.
    """
    if issubclass(variant, base):
        return variant
    if issubclass(base, variant):
        return base
    if (variant, base) not in _DERIVED:
        # Declared again, the fields of `base` take their defaults by the new order of inheritance.
        fields = inspect.get_annotations(base)
        namespace = {"__module__": variant.__module__, "__annotations__": fields}
        _DERIVED[variant, base] = type(variant.__name__, (variant, base), namespace)
    return _DERIVED[variant, base]
