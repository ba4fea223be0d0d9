"""Deep Neural Decision Forests: a forest head for any Flax network (Kontschieder et al., 2015)."""

from tabtree.layers.mlp import MLP
from tabtree.models.dndf.backbones import LeNet
from tabtree.models.dndf.config import Config
from tabtree.models.dndf.explain import draw_sharpening, hard_routing
from tabtree.models.dndf.fit import as_forward as as_forward
from tabtree.models.dndf.fit import embed, fit, predict
from tabtree.models.dndf.network import DNDF, Forest

__all__ = [
    "DNDF",
    "MLP",
    "Config",
    "Forest",
    "LeNet",
    "draw_sharpening",
    "embed",
    "fit",
    "hard_routing",
    "predict",
]
