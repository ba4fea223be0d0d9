"""A small random forest, to check an installation. The tests use it too.

tabtree run baselines/random_forest
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "random_forest",
            "data": {"name": "sklearn/wine"},
            "model": {"n_trees": 8},
        }
    )
