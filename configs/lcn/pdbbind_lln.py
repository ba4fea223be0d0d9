"""LLN on PDBbind, with the paper's settings.

    tabtree run lcn/pdbbind_lln

Test RMSE: the paper has 1.627. We have no copy of the data, so this config is untested on it.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import PDBBIND, config


def get_config() -> ConfigDict:
    return config(
        {"name": "lcn_splits/pdbbind"},
        PDBBIND
        | {
            "variant": "lln",
            "depth": 12,
            "head_layers": 0,
            "epochs": 60,
            "learning_rate": 1e-05,
            "decay_epochs": 30,
        },
    )
