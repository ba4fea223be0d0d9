"""TREE-G on the vertices of Cornell.

    tabtree run treeg/cornell

The paper has accuracy 0.730.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "geom_gcn/cornell"},
            "model": {},
        }
    )
