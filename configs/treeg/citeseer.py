"""TREE-G on the vertices of Citeseer.

    tabtree run treeg/citeseer

The paper has accuracy 0.745.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "planetoid/citeseer"},
            "model": {},
        }
    )
