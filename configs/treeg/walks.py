"""TREE-G on generated graphs whose label counts walks of one type. No download.

    tabtree run treeg/walks

The other sets are synthetic/source_walks, target_walks and target_source_walks.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "synthetic/cycle_walks"},
            "model": {"walk_types": ("cycle",)},
        }
    )
