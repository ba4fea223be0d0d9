"""ELCN on PDBbind, with the paper's settings.

    tabtree run lcn/pdbbind_elcn

Test RMSE: the paper has 1.219. We have no copy of the data, so this config is untested on it. The
paper tries up to 512 members, which would not fit in memory.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import ELCN, PDBBIND, config


def get_config() -> ConfigDict:
    return config(
        {"name": "lcn_splits/pdbbind"},
        ELCN | PDBBIND | {"n_members": 128, "learning_rate": 0.0001, "monitor": "rmse"},
    )
