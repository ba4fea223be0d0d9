"""LLN on Bace, with the paper's settings.

    tabtree run lcn/bace_lln

Test AUC: about 0.81; the paper has 0.818.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "lcn_splits/bace"}, {"variant": "lln", "depth": 5, "dropconnect": 0.25})
