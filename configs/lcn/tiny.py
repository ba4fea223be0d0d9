"""A few seconds of LCN on the wine set, to check an installation. The tests use it too.

tabtree run lcn/tiny
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "sklearn/wine"},
        {
            "depth": 4,
            "dropconnect": 0.1,
            "epochs": 40,
            "batch_size": 16,
            "optimiser": "adamw",
            "learning_rate": 0.03,
            "schedule": "cosine",
        },
    )
