"""x

tabtree run dndf/letter
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "dndf",
            "data": {"name": "ndf/letter"},
            "model": {
                "n_trees": 70,
                "depth": 10,
                "n_tree_features": 8,
                "trees_per_step": "all",
                "leaf_iterations": 1,
                "epochs": 20,
                "batch_size": 250,
                "learning_rate": 0.1,
            },
        }
    )
