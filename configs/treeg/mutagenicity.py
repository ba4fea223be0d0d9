"""TREE-G on one of ten folds of Mutagenicity.

    tabtree run treeg/mutagenicity

The paper has accuracy 0.830. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/Mutagenicity", "split": 0}, {})
