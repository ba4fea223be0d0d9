"""A small GCN, to check an installation. The tests use it too.

tabtree run baselines/gcn
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "gcn", {"name": "synthetic/communities"}, {"width": 8, "epochs": 30, "learning_rate": 0.03}
    )
