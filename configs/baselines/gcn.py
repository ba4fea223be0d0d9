"""A small GCN, to check an installation. The tests use it too.

tabtree run baselines/gcn
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "gcn",
            "data": {"name": "synthetic/communities"},
            "model": {"width": 8, "epochs": 30, "learning_rate": 0.03},
        }
    )
