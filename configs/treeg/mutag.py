"""TREE-G on one of ten folds of MUTAG.

    tabtree run treeg/mutag

Test accuracy: about 0.85 over the folds.
The paper has 0.911. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "tu/MUTAG", "split": 0},
            "model": {},
        }
    )
