"""ELCN on Tox21, one model per label.

    tabtree run lcn/tox21_elcn

Test AUC: the paper has 0.822. The split is not the paper's.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "moleculenet/tox21"},
            "model": {
                "variant": "alcn",
                "depth": 12,
                "dropconnect": 0.75,
                "n_members": 64,
                "optimiser": "amsgrad",
                "learning_rate": 0.01,
                "schedule": "constant",
                "batch_size": 256,
                "monitor": "auc",
            },
        }
    )
