"""ALCN on PDBbind, with the paper's settings.

    tabtree run lcn/pdbbind_alcn

Test RMSE: the paper has 1.369. We have no copy of the data, so this config is untested on it.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "lcn_splits/pdbbind"},
            "model": {
                "variant": "alcn",
                "depth": 11,
                "dropconnect": 0.25,
                "head_layers": 1,
                "scaling": "raw",
                "epochs": 60,
                "learning_rate": 0.0001,
                "decay_epochs": 30,
            },
        }
    )
