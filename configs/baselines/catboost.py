"""A few rounds of CatBoost, to check an installation. The tests use it too.

tabtree run baselines/catboost
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "catboost",
            "data": {"name": "sklearn/wine"},
            "model": {"n_rounds": 12, "learning_rate": 0.5, "max_depth": 3},
        }
    )
