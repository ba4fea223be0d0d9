"""A small MLP, to check an installation. The tests use it too.

tabtree run baselines/mlp
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "mlp",
            "data": {"name": "sklearn/wine"},
            "model": {"widths": (16,), "epochs": 20, "batch_size": 32, "learning_rate": 0.02},
        }
    )
