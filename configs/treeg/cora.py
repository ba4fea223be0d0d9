"""TREE-G on the vertices of Cora.

    tabtree run treeg/cora

Test accuracy: about 0.72.
The paper has 0.835.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "planetoid/cora"}, {})
