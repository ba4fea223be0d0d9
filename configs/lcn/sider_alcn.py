"""ALCN on SIDER, one model per label.

    tabtree run lcn/sider_alcn

Test AUC: the paper has 0.653. The paper searches depth and DropConnect for each label and does not
record the winners, so this uses its settings for Bace.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "lcn_splits/sider"}, {"variant": "alcn", "depth": 4, "dropconnect": 0.0})
