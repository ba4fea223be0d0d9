"""TREE-G on generated graphs: is a red vertex isolated? No download.

tabtree run treeg/red_isolated_vertex
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "synthetic/red_isolated_vertex"}, {"walk_type_share": 0.25})
