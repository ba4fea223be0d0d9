"""A shallow forest on MNIST: 80 trees of depth 10, as in the paper.

    tabtree run dndf/mnist_shallow

Test error: about 3.1%; the paper has 2.80%.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "dndf",
            "data": {"name": "ndf/mnist", "protocol": "full"},
            "model": {
                "n_trees": 80,
                "depth": 10,
                "n_tree_features": 225,
                "trees_per_step": "all",
                "leaf_iterations": 1,
                "schedule": "cosine",
                "epochs": 4,
                "batch_size": 500,
                "learning_rate": 0.05,
            },
        }
    )
