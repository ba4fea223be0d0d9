"""A shallow forest on Letter: 70 trees of depth 10, as in the paper.

    tabtree run dndf/letter

Test error: about 2.6%; the paper has 2.92%.
"""

from ml_collections import ConfigDict

from tabtree.configs.dndf._base import ALL_TREES, config


def get_config() -> ConfigDict:
    return config(
        {"name": "ndf/letter", "protocol": "full"},
        ALL_TREES
        | {
            "n_trees": 70,
            "depth": 10,
            "n_tree_features": 12,
            "epochs": 24,
            "batch_size": 250,
            "learning_rate": 0.1,
        },
    )
