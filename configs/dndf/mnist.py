"""A forest on a LeNet, on MNIST.

    tabtree run dndf/mnist

Test error: about 0.6%; the paper has 0.7%.
"""

from ml_collections import ConfigDict

from tabtree.configs.dndf._base import ALL_TREES, LENET, config


def get_config() -> ConfigDict:
    return config(
        {"name": "ndf/mnist", "protocol": "full"}, ALL_TREES | LENET | {"n_trees": 10, "depth": 5}
    )
