"""A shallow forest on USPS.

    tabtree run dndf/usps

Test error: about 5.4%.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "dndf",
            "data": {"name": "ndf/usps", "protocol": "full"},
            "model": {
                "n_trees": 30,
                "depth": 7,
                "n_tree_features": 100,
                "trees_per_step": "all",
                "leaf_iterations": 1,
                "schedule": "cosine",
                "epochs": 30,
                "batch_size": 250,
                "learning_rate": 0.1,
            },
        }
    )
