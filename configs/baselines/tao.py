"""A shallow TAO tree, to check an installation. The tests use it too.

tabtree run baselines/tao
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("tao", {"name": "sklearn/breast_cancer"}, {"max_depth": 2})
