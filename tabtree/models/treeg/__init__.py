"""TREE-G: decision trees on graphs (Bechler-Speicher et al., AAAI 2024)."""

from tabtree.data.graphs.sets import Vertices
from tabtree.models.treeg.boosting import fit, predict
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.explain import Explanation, explain, feature_importance, rules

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
