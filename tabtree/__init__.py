"""Models that join decision trees with neural networks and graphs, in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabtree.data.graphs.graph import Graph
    from tabtree.estimators.graphs import (
        TreeGClassifier,
        TreeGRegressor,
        TreeGVertexClassifier,
        TreeGVertexRegressor,
    )
    from tabtree.estimators.loading import load
    from tabtree.estimators.networks import NetworkClassifier, NetworkRegressor
    from tabtree.estimators.tables import (
        DNDFClassifier,
        DOFENClassifier,
        DOFENRegressor,
        ELCNClassifier,
        ELCNRegressor,
        GroveClassifier,
        GroveRegressor,
        LCNClassifier,
        LCNRegressor,
        SBNClassifier,
    )
    from tabtree.training.stacking.stacked_fits import stacked

__version__ = "0.2.0"

__all__ = [
    "DNDFClassifier",
    "DOFENClassifier",
    "DOFENRegressor",
    "ELCNClassifier",
    "ELCNRegressor",
    "Graph",
    "GroveClassifier",
    "GroveRegressor",
    "LCNClassifier",
    "LCNRegressor",
    "NetworkClassifier",
    "NetworkRegressor",
    "SBNClassifier",
    "TreeGClassifier",
    "TreeGRegressor",
    "TreeGVertexClassifier",
    "TreeGVertexRegressor",
    "load",
    "stacked",
]

# Imported on first use, so that `tabtree --help` does not wait for JAX.
_HOMES = {
    "Graph": "data.graphs.graph",
    "load": "estimators.loading",
    "stacked": "training.stacking.stacked_fits",
}
_HOMES |= dict.fromkeys(("NetworkClassifier", "NetworkRegressor"), "estimators.networks")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tabtree' has no attribute {name!r}")
    estimators = "estimators.graphs" if name.startswith("TreeG") else "estimators.tables"
    return getattr(importlib.import_module(f"tabtree.{_HOMES.get(name, estimators)}"), name)


def __dir__() -> list[str]:
    return __all__
