"""A small NODE, to check an installation. The tests use it too.

tabtree run baselines/node
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "node",
        {"name": "sklearn/wine"},
        {"n_trees": 8, "depth": 2, "epochs": 15, "batch_size": 32, "learning_rate": 0.1},
    )
