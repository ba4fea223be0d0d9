"""A few seconds of a shallow forest on the wine set, to check an installation. Tests use it too.

tabtree run dndf/tiny
"""

from ml_collections import ConfigDict

from tabtree.configs.dndf._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "sklearn/wine"},
        {
            "n_trees": 3,
            "depth": 3,
            "n_tree_features": 8,
            "leaf_iterations": 3,
            "epochs": 12,
            "batch_size": 16,
            "learning_rate": 0.1,
        },
    )
