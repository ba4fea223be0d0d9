"""A few rounds of CatBoost, to check an installation. The tests use it too.

tabtree run baselines/catboost
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "catboost", {"name": "sklearn/wine"}, {"n_rounds": 12, "learning_rate": 0.5, "max_depth": 3}
    )
