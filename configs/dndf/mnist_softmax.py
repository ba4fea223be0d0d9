"""The LeNet of dndf/mnist with a softmax head, for comparison.

    tabtree run dndf/mnist_softmax

Test error: about 0.6%.
"""

from ml_collections import ConfigDict

from tabtree.configs.dndf._base import LENET, config


def get_config() -> ConfigDict:
    return config({"name": "ndf/mnist", "protocol": "full"}, LENET | {"head": "softmax"})
