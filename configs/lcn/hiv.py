"""LCN on HIV, with the paper's settings.

    tabtree run lcn/hiv

Test AUC: about 0.73; the paper has 0.728.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "moleculenet/hiv"}, {"variant": "lcn", "depth": 7, "dropconnect": 0.75})
