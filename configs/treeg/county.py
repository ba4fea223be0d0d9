"""TREE-G on the unemployment of US counties, a vertex regression.

tabtree run treeg/county
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "county/unemployment"},
            "model": {},
        }
    )
