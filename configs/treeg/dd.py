"""TREE-G on one of ten folds of DD.

    tabtree run treeg/dd

The paper has accuracy 0.762. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "tu/DD", "split": 0},
            "model": {"feature_share": 0.25},
        }
    )
