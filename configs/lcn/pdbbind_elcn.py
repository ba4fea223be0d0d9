"""ELCN on PDBbind, with the paper's settings.

    tabtree run lcn/pdbbind_elcn

Test RMSE: the paper has 1.219. We have no copy of the data, so this config is untested on it. The
paper tries up to 512 members, which would not fit in memory.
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
                "depth": 12,
                "dropconnect": 0.25,
                "n_members": 128,
                "optimiser": "amsgrad",
                "learning_rate": 0.0001,
                "schedule": "constant",
                "batch_size": 256,
                "monitor": "rmse",
                "head_layers": 1,
                "scaling": "raw",
            },
        }
    )
