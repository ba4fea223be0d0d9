"""TREE-G on generated graphs whose label counts walks of one type. No download.

    tabtree run treeg/walks

The other sets are synthetic/source_walks, target_walks and target_source_walks.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "synthetic/cycle_walks"}, {"walk_types": ("cycle",)})
