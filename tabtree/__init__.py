"""Models that join decision trees with neural networks and graphs, in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabtree.data.graphs import Graph
    from tabtree.models.model_file import load

__all__ = ["Graph", "load"]

# Imported on first use, so that `tabtree --help` does not wait for JAX.
_HOMES = {"Graph": "tabtree.data.graphs", "load": "tabtree.models.model_file"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabtree' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
