"""TREE-G: decision trees on graphs (Bechler-Speicher et al., AAAI 2024)."""

from tabtree.data.graph_sets import Vertices
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.ensembles import fit, predict
from tabtree.models.treeg.explanation import Explanation, explain, feature_importance, rules

__all__ = [
    "Config",
    "Explanation",
    "Vertices",
    "explain",
    "feature_importance",
    "fit",
    "predict",
    "rules",
]
