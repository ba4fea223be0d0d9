"""TREE-G on the unemployment of US counties, a vertex regression.

tabtree run treeg/county
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "county/unemployment"}, {})
