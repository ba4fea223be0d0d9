"""A shallow forest on G50c, with the paper's training: one tree a step.

    tabtree run dndf/g50c

Test error: about 11%. Set --config.data.split to 0 … 9 for the given splits.
"""

from ml_collections import ConfigDict

from tabtree.configs.dndf._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "ndf/g50c", "split": 0},
        {
            "n_trees": 50,
            "depth": 5,
            "n_tree_features": 10,
            "epochs": 100,
            "batch_size": 25,
            "learning_rate": 0.03,
        },
    )
