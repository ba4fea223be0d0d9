"""TREE-G on one of ten folds of DD.

    tabtree run treeg/dd

The paper has accuracy 0.762. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/DD", "split": 0}, {"feature_share": 0.25})
