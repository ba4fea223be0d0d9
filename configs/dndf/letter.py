"""A shallow forest on Letter: 70 trees of depth 10, as in the paper.

    tabtree run dndf/letter

Test error: about 2.6%; the paper has 2.92%.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "dndf",
            "data": {"name": "ndf/letter", "protocol": "full"},
            "model": {
                "n_trees": 70,
                "depth": 10,
                "n_tree_features": 12,
                "trees_per_step": "all",
                "leaf_iterations": 1,
                "schedule": "cosine",
                "epochs": 24,
                "batch_size": 250,
                "learning_rate": 0.1,
            },
        }
    )
