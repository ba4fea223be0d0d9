"""Logistic regression, to check an installation. The tests use it too.

tabtree run baselines/linear
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("linear", {"name": "sklearn/wine"}, {})
