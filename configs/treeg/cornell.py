"""TREE-G on the vertices of Cornell.

    tabtree run treeg/cornell

The paper has accuracy 0.730.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "geom_gcn/cornell"}, {})
