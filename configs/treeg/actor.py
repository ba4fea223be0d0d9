"""TREE-G on the vertices of Actor.

    tabtree run treeg/actor

The paper has accuracy 0.370.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "geom_gcn/actor"}, {})
