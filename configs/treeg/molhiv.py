"""TREE-G on ogbg-molhiv, with its scaffold split.

    tabtree run treeg/molhiv

Test AUC: about 0.79. The paper has 0.835.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "ogb/molhiv"},
            "model": {"monitor": "auc"},
        }
    )
