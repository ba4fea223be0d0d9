"""TREE-G on one of ten folds of IMDB-MULTI.

    tabtree run treeg/imdb_multi

The paper has accuracy 0.564. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/IMDB-MULTI", "split": 0}, {})
