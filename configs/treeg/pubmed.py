"""TREE-G on the vertices of Pubmed.

    tabtree run treeg/pubmed

Test accuracy: about 0.74.
The paper has 0.780.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "planetoid/pubmed"}, {})
