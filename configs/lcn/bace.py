"""LCN on Bace, with the paper's settings.

    tabtree run lcn/bace

Test AUC: about 0.82; the paper has 0.839.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "lcn_splits/bace"}, {"variant": "lcn", "depth": 12, "dropconnect": 0.75})
