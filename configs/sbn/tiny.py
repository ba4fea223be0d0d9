"""A few seconds of SBN on the wine set, to check an installation. The tests use it too.

tabtree run sbn/tiny
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "sbn",
            "data": {"name": "sklearn/wine"},
            "model": {
                "n_trees": 3,
                "epochs": 20,
                "batch_size": 32,
                "warmup_epochs": 1,
            },
        }
    )
