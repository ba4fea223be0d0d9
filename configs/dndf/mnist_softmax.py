"""The LeNet of dndf/mnist with a softmax head, for comparison.

    tabtree run dndf/mnist_softmax

Test error: about 0.6%.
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
                "head": "softmax",
                "schedule": "cosine",
                "epochs": 8,
                "batch_size": 128,
                "learning_rate": 0.002,
            },
        }
    )
