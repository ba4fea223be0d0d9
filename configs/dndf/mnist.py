"""A forest on a LeNet, on MNIST.

    tabtree run dndf/mnist

Test error: about 0.6%; the paper has 0.7%.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "dndf",
            "data": {"name": "ndf/mnist", "protocol": "full"},
            "model": {
                "backbone": "lenet",
                "n_trees": 10,
                "depth": 5,
                "trees_per_step": "all",
                "leaf_iterations": 1,
                "schedule": "cosine",
                "epochs": 8,
                "batch_size": 128,
                "learning_rate": 0.002,
            },
        }
    )
