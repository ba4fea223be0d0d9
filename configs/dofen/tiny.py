"""A few seconds of DOFEN on the wine set, to check an installation. The tests use it too.

tabtree run dofen/tiny
"""

from ml_collections import ConfigDict

from tabtree.configs.dofen._base import config


def get_config() -> ConfigDict:
    """Returns the config of a very small DOFEN."""
    return config(
        {"name": "sklearn/wine"},
        {
            "m": 2,
            "depth": 3,
            "scaling": "standard",
            "n_forests": 4,
            "hidden_size": 16,
            "epochs": 30,
            "batch_size": 16,
            "learning_rate": 0.02,
            "schedule": "cosine",
        },
    )
