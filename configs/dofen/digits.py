"""A small DOFEN on scikit-learn's digits: no download, and about a minute on 2 cores.

    tabtree run dofen/digits

Test accuracy: about 0.97.
"""

from ml_collections import ConfigDict

from tabtree.configs.dofen._base import config


def get_config() -> ConfigDict:
    """Returns the config of a small DOFEN with a short schedule."""
    return config(
        {"name": "sklearn/digits"},
        {
            "m": 8,
            "n_train_forests": 16,
            "scaling": "standard",
            "epochs": 60,
            "batch_size": 128,
            "learning_rate": 0.01,
            "schedule": "cosine",
        },
    )
