"""LCN on PDBbind, with the paper's settings.

    tabtree run lcn/pdbbind

Test RMSE: the paper has 1.508. We have no copy of the data, so this config is untested on it.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import PDBBIND, config


def get_config() -> ConfigDict:
    return config(
        {"name": "lcn_splits/pdbbind"},
        PDBBIND
        | {
            "variant": "lcn",
            "depth": 11,
            "epochs": 60,
            "learning_rate": 0.0001,
            "decay_epochs": 30,
        },
    )
