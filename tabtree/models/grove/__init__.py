"""Grove: tabtree's own network for tables, a DOFEN whose trees own their thresholds."""

from tabtree.models.dofen import feature_importance, prune, tree_statistics, tree_weights
from tabtree.models.grove.config import Config
from tabtree.models.grove.fit import as_forward as as_forward
from tabtree.models.grove.fit import embed, fit, predict
from tabtree.models.grove.fit import shared_by_bag as shared_by_bag
from tabtree.models.grove.network import Grove
from tabtree.models.grove.predictor import Predictor as Predictor

__all__ = [
    "Config",
    "Grove",
    "embed",
    "feature_importance",
    "fit",
    "predict",
    "prune",
    "tree_statistics",
    "tree_weights",
]
