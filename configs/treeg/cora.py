"""TREE-G on the vertices of Cora.

    tabtree run treeg/cora

The paper has accuracy 0.835.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "planetoid/cora"},
            "model": {},
        }
    )
