"""Symbolic Branch Networks: a tree ensemble's branches as neurons (Neurocomputing, 2026)."""

from tabtree.models.sbn.branches import Start, from_ensemble
from tabtree.models.sbn.config import Config
from tabtree.models.sbn.explain import (
    Branch,
    Explanation,
    branch,
    explain,
    feature_importance,
    stability,
)
from tabtree.models.sbn.fit import fit, predict
from tabtree.models.sbn.network import SBN

__all__ = [
    "SBN",
    "Branch",
    "Config",
    "Explanation",
    "Start",
    "branch",
    "explain",
    "feature_importance",
    "fit",
    "from_ensemble",
    "predict",
    "stability",
]
