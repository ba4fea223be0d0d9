"""DOFEN: a deep ensemble of forests of relaxed oblivious trees (Chen et al., NeurIPS 2024)."""

from tabtree.models.dofen.catboost_ablation import catboost_trees
from tabtree.models.dofen.config import Config
from tabtree.models.dofen.explain import feature_importance, tree_statistics, tree_weights
from tabtree.models.dofen.fast import FastDOFEN
from tabtree.models.dofen.fit import as_forward as as_forward
from tabtree.models.dofen.fit import embed, fit, predict, refuse_oversized
from tabtree.models.dofen.network import (
    DOFEN,
    CategoryConditions,
    Conditions,
    Head,
    TreeWeights,
    initial_variables,
)
from tabtree.models.dofen.objective import ForestLoss
from tabtree.models.dofen.predictor import Predictor
from tabtree.models.dofen.pruning import prune
from tabtree.models.dofen.report import explain_row, structure

__all__ = [
    "DOFEN",
    "CategoryConditions",
    "Conditions",
    "Config",
    "FastDOFEN",
    "ForestLoss",
    "Head",
    "Predictor",
    "TreeWeights",
    "catboost_trees",
    "embed",
    "explain_row",
    "feature_importance",
    "fit",
    "initial_variables",
    "predict",
    "prune",
    "refuse_oversized",
    "structure",
    "tree_statistics",
    "tree_weights",
]
