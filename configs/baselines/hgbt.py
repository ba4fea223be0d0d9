"""A few boosted trees on histograms, to check an installation. The tests use it too.

tabtree run baselines/hgbt
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("hgbt", {"name": "sklearn/wine"}, {"n_rounds": 10})
