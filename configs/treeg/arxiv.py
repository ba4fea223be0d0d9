"""TREE-G on the vertices of Arxiv.

    tabtree run treeg/arxiv

The paper has accuracy 0.747. We have no copy of the data, so this config is untested on it.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "ogb/arxiv"}, {})
