"""A few boosted oblivious trees, to check an installation. The tests use it too.

tabtree run baselines/boosted_trees
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("boosted_trees", {"name": "sklearn/wine"}, {"n_rounds": 2, "depth": 3})
