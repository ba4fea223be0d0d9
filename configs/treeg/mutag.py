"""TREE-G on one of ten folds of MUTAG.

    tabtree run treeg/mutag

Test accuracy: about 0.85 over the folds.
The paper has 0.911. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/MUTAG", "split": 0}, {})
