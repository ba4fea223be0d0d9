"""A shallow forest on USPS.

    tabtree run dndf/usps

Test error: about 5.4%.
"""

from ml_collections import ConfigDict

from tabtree.configs.dndf._base import ALL_TREES, config


def get_config() -> ConfigDict:
    return config(
        {"name": "ndf/usps", "protocol": "full"},
        ALL_TREES
        | {
            "n_trees": 30,
            "depth": 7,
            "n_tree_features": 100,
            "epochs": 30,
            "batch_size": 250,
            "learning_rate": 0.1,
        },
    )
