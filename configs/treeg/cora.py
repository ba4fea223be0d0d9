"""TREE-G on the vertices of Cora.

    tabtree run treeg/cora

Test accuracy: about 0.72.
The paper has 0.835.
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
