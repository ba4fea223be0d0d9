"""Models that join decision trees with neural networks and graphs, in JAX and Flax.

The estimators follow scikit-learn's conventions. `BlendClassifier` and `BlendRegressor` suit most
tables: they blend our network Grove with models of other kinds. The others each train a paper's
model: DOFEN, LCN and its ensemble ELCN, SBN, dNDF, and for graphs TREE-G. `load` opens any saved
model. The networks are Flax modules, in `tabtree.models`.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "BlendClassifier",
    "BlendRegressor",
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

if TYPE_CHECKING:
    from tabtree.data.graphs.graph import Graph
    from tabtree.estimators.loading import load
    from tabtree.estimators.signatures import (
        BlendClassifier,
        BlendRegressor,
        DNDFClassifier,
        DOFENClassifier,
        DOFENRegressor,
        ELCNClassifier,
        ELCNRegressor,
        GroveClassifier,
        GroveRegressor,
        LCNClassifier,
        LCNRegressor,
        NetworkClassifier,
        NetworkRegressor,
        SBNClassifier,
        TreeGClassifier,
        TreeGRegressor,
        TreeGVertexClassifier,
        TreeGVertexRegressor,
    )
    from tabtree.training.stacking.stacked_fits import stacked
else:

    def __getattr__(name: str) -> object:
        """Imports a public name on first use, so that `tabtree --help` does not wait for JAX."""
        if name not in __all__:
            raise AttributeError(f"module 'tabtree' has no attribute {name!r}")
        return getattr(importlib.import_module(_module_of(name)), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _module_of(name: str) -> str:
    by_prefix = {
        "Blend": "tabtree.estimators.blend",
        "Graph": "tabtree.data.graphs.graph",
        "load": "tabtree.estimators.loading",
        "stacked": "tabtree.training.stacking.stacked_fits",
        "Network": "tabtree.estimators.networks",
        "TreeG": "tabtree.estimators.graphs",
    }
    modules = (module for prefix, module in by_prefix.items() if name.startswith(prefix))
    return next(modules, "tabtree.estimators.tables")
