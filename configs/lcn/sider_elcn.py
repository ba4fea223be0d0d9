"""ELCN on SIDER, one model per label.

    tabtree run lcn/sider_elcn

Test AUC: the paper has 0.685.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import ELCN, config


def get_config() -> ConfigDict:
    return config({"name": "lcn_splits/sider"}, ELCN)
