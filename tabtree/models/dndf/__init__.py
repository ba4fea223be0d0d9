"""Deep Neural Decision Forests: a forest head for any Flax network (Kontschieder et al., 2015)."""

from tabtree.models.dndf.backbones import MLP, LeNet
from tabtree.models.dndf.config import Config
from tabtree.models.dndf.explain import draw_sharpening, hard_routing
from tabtree.models.dndf.fit import fit, predict
from tabtree.models.dndf.forest import Forest
from tabtree.models.dndf.network import DNDF

__all__ = [
    "DNDF",
    "MLP",
    "Config",
    "Forest",
    "LeNet",
    "draw_sharpening",
    "fit",
    "hard_routing",
    "predict",
]
