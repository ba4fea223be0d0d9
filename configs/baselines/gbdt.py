"""A few rounds of scikit-learn's boosting, to check an installation. The tests use it too.

tabtree run baselines/gbdt
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("gbdt", {"name": "sklearn/wine"}, {"n_rounds": 8, "learning_rate": 0.5})
