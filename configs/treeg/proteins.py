"""TREE-G on one of ten folds of PROTEINS.

    tabtree run treeg/proteins

Test accuracy: about 0.77 over the folds.
The paper has 0.756. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/PROTEINS", "split": 0}, {})
