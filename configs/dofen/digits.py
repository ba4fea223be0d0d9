"""A small DOFEN on scikit-learn's digits: no download, and about a minute on 2 cores.

    tabtree run dofen/digits

Test accuracy: about 0.97.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "dofen",
            "data": {"name": "sklearn/digits"},
            "model": {
                "m": 8,
                "n_train_forests": 16,
                "scaling": "standard",
                "epochs": 60,
                "batch_size": 128,
                "learning_rate": 0.01,
                "schedule": "cosine",
            },
        }
    )
