"""TREE-G on one of ten folds of NCI1.

    tabtree run treeg/nci1

Test accuracy: about 0.79 over the folds.
The paper has 0.759. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "tu/NCI1", "split": 0}, {})
