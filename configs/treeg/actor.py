"""TREE-G on the vertices of Actor.

    tabtree run treeg/actor

The paper has accuracy 0.370.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "geom_gcn/actor"},
            "model": {},
        }
    )
