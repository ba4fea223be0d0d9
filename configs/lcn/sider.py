"""LCN on SIDER, one model per label.

    tabtree run lcn/sider

Test AUC: about 0.62; the paper has 0.624.
The paper searches depth and DropConnect for each label and does not record the winners, so this
uses its settings for Bace.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "lcn_splits/sider"}, {"variant": "lcn", "depth": 12, "dropconnect": 0.75}
    )
