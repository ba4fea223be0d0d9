"""ELCN on Bace, with the paper's settings.

    tabtree run lcn/bace_elcn

Test AUC: about 0.87; the paper has 0.874.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "lcn_splits/bace"},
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
