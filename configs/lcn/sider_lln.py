"""LLN on SIDER, one model per label.

    tabtree run lcn/sider_lln

Test AUC: the paper has 0.677. The paper searches depth and DropConnect for each label and does not
record the winners, so this uses its settings for Bace.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "lcn_splits/sider"},
            "model": {"variant": "lln", "depth": 5, "dropconnect": 0.25},
        }
    )
