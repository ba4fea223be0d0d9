"""A small SAINT, to check an installation. The tests use it too.

tabtree run baselines/saint
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "saint",
        {"name": "sklearn/wine"},
        {
            "width": 4,
            "n_heads": 1,
            "dropout": 0.1,
            "epochs": 15,
            "batch_size": 32,
            "learning_rate": 0.005,
        },
    )
