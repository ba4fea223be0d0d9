"""Lets a user's variant of DOFEN, or of one of its parts, run as the same variant of Grove."""

import functools
import inspect
from typing import Any


@functools.cache  # equal networks share their compiled programs, so there must be one class
def on_top_of(variant: type, base: type) -> Any:
    """Returns the Flax module `variant` as if it were derived from `base`, a sibling of it.

    What the variant overrides wins, and its calls of `super()` reach `base`.
    """
    if issubclass(variant, base):
        return variant
    if issubclass(base, variant):
        return base
    # Declared again, the fields of `base` take their defaults by the new order of inheritance.
    namespace = {"__module__": variant.__module__, "__annotations__": inspect.get_annotations(base)}
    return type(variant.__name__, (variant, base), namespace)
