"""A few extra trees, to check an installation. The tests use it too.

tabtree run baselines/extra_trees
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("extra_trees", {"name": "sklearn/wine"}, {"n_trees": 8})
