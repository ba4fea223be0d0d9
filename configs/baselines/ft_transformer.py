"""A small FT-Transformer, to check an installation. The tests use it too.

tabtree run baselines/ft_transformer
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "ft_transformer",
        {"name": "sklearn/wine"},
        {
            "n_blocks": 1,
            "width": 8,
            "n_heads": 2,
            "epochs": 15,
            "batch_size": 32,
            "learning_rate": 0.02,
        },
    )
