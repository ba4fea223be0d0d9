"""A few seconds of SBN on the wine set, to check an installation. The tests use it too.

tabtree run sbn/tiny
"""

from ml_collections import ConfigDict

from tabtree.configs.sbn._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "sklearn/wine"}, {"n_trees": 3, "epochs": 20, "batch_size": 32, "warmup_epochs": 1}
    )
