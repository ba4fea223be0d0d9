"""A small MLP, to check an installation. The tests use it too.

tabtree run baselines/mlp
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "mlp",
        {"name": "sklearn/wine"},
        {"widths": (16,), "epochs": 20, "batch_size": 32, "learning_rate": 0.02},
    )
