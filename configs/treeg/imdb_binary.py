"""TREE-G on one of ten folds of IMDB-BINARY.

    tabtree run treeg/imdb_binary

The paper has accuracy 0.730. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/IMDB-BINARY", "split": 0}, {})
