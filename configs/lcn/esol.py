"""ALCN on ESOL, a regression set that the paper does not use.

    tabtree run lcn/esol

For Lipophilicity, add --config.data.name=moleculenet/lipophilicity.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "moleculenet/esol"},
        {
            "variant": "alcn",
            "dropconnect": 0.25,
            "head_layers": 1,
            "head_width": 32,
            "optimiser": "adamw",
            "learning_rate": 0.003,
            "schedule": "cosine",
            "epochs": 60,
            "restore_best": True,
        },
    )
