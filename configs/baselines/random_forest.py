"""A small random forest, to check an installation. The tests use it too.

tabtree run baselines/random_forest
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("random_forest", {"name": "sklearn/wine"}, {"n_trees": 8})
