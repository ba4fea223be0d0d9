"""TREE-G on generated graphs: is a red vertex isolated? No download.

tabtree run treeg/red_isolated_vertex
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "synthetic/red_isolated_vertex"},
            "model": {"walk_type_share": 0.25},
        }
    )
