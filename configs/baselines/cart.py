"""One shallow decision tree, to check an installation. The tests use it too.

tabtree run baselines/cart
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("cart", {"name": "sklearn/breast_cancer"}, {"max_depth": 3})
