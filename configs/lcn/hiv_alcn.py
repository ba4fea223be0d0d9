"""ALCN on HIV, with the paper's settings.

    tabtree run lcn/hiv_alcn

Test AUC: the paper has 0.738.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "moleculenet/hiv"}, {"variant": "alcn", "depth": 6, "dropconnect": 0.75})
