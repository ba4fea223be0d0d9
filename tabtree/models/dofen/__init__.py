"""DOFEN: a deep ensemble of forests of relaxed oblivious trees (Chen et al., NeurIPS 2024)."""

from tabtree.models.dofen.config import Config
from tabtree.models.dofen.explain import feature_importance, tree_statistics, tree_weights
from tabtree.models.dofen.fit import fit, predict
from tabtree.models.dofen.network import DOFEN
from tabtree.models.dofen.pruning import prune

__all__ = [
    "DOFEN",
    "Config",
    "feature_importance",
    "fit",
    "predict",
    "prune",
    "tree_statistics",
    "tree_weights",
]
