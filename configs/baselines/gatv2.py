"""A small GATv2, to check an installation. The tests use it too.

tabtree run baselines/gatv2
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "gatv2",
        {"name": "synthetic/communities"},
        {"width": 8, "n_heads": 2, "epochs": 40, "dropout": 0.0, "learning_rate": 0.05},
    )
