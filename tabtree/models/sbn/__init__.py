"""Symbolic Branch Networks: a tree ensemble's branches as neurons (Neurocomputing, 2026)."""

from tabtree.models.sbn.branches import Start, from_ensemble
from tabtree.models.sbn.config import Config
from tabtree.models.sbn.explain import (
    Branch,
    Explanation,
    branch,
    explain,
    feature_importance,
    grow_teacher,
    rank_stability,
    stability,
)
from tabtree.models.sbn.fit import as_forward as as_forward
from tabtree.models.sbn.fit import embed, fit, predict
from tabtree.models.sbn.network import SBN

__all__ = [
    "SBN",
    "Branch",
    "Config",
    "Explanation",
    "Start",
    "branch",
    "embed",
    "explain",
    "feature_importance",
    "fit",
    "from_ensemble",
    "grow_teacher",
    "predict",
    "rank_stability",
    "stability",
]
