"""A few rounds of LightGBM, to check an installation. The tests use it too.

tabtree run baselines/lightgbm
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "lightgbm",
        {"name": "sklearn/wine"},
        {"n_rounds": 6, "learning_rate": 0.5, "feature_share": 0.7},
    )
