"""A small ResNet, to check an installation. The tests use it too.

tabtree run baselines/resnet
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "resnet",
        {"name": "sklearn/wine"},
        {"n_blocks": 1, "width": 8, "epochs": 15, "batch_size": 32, "learning_rate": 0.02},
    )
