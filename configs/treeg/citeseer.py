"""TREE-G on the vertices of Citeseer.

    tabtree run treeg/citeseer

The paper has accuracy 0.745.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "planetoid/citeseer"}, {})
