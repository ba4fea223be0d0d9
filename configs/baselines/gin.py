"""A small GIN, to check an installation. The tests use it too.

tabtree run baselines/gin
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "gin",
            "data": {"name": "synthetic/red_isolated_vertex"},
            "model": {"width": 8, "epochs": 30, "dropout": 0.0, "learning_rate": 0.03},
        }
    )
