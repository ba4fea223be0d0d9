"""TREE-G: decision trees on graphs (Bechler-Speicher et al., AAAI 2024)."""

from tabtree.data.graphs.sets import Vertices
from tabtree.models.treeg.aggregates import Aggregate
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.explain import Explanation, explain, feature_importance
from tabtree.models.treeg.fit import config_for_refit, embed, fit, predict
from tabtree.models.treeg.text import rules

__all__ = [
    "Aggregate",
    "Config",
    "Explanation",
    "Vertices",
    "config_for_refit",
    "embed",
    "explain",
    "feature_importance",
    "fit",
    "predict",
    "rules",
]
