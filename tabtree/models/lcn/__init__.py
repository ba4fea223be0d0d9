"""Locally constant networks: oblique trees from ReLU derivatives (Lee and Jaakkola, ICLR 2020)."""

from tabtree.models.lcn.canonical import CanonicalLCN
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.conversion import network_to_tree, to_canonical, tree_to_network
from tabtree.models.lcn.explain import to_tree
from tabtree.models.lcn.fit import as_forward as as_forward
from tabtree.models.lcn.fit import embed, fit, predict
from tabtree.models.lcn.network import LCN, LLN, SparseRows, jacobian
from tabtree.models.lcn.tree import ObliqueTree

__all__ = [
    "LCN",
    "LLN",
    "CanonicalLCN",
    "Config",
    "ObliqueTree",
    "SparseRows",
    "embed",
    "fit",
    "jacobian",
    "network_to_tree",
    "predict",
    "to_canonical",
    "to_tree",
    "tree_to_network",
]
