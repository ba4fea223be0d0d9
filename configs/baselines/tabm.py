"""A small TabM, to check an installation. The tests use it too.

tabtree run baselines/tabm
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "tabm",
        {"name": "sklearn/wine"},
        {
            "n_members": 4,
            "n_blocks": 1,
            "width": 16,
            "epochs": 15,
            "batch_size": 32,
            "learning_rate": 0.02,
        },
    )
