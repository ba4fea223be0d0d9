"""ALCN on Bace, with the paper's settings.

    tabtree run lcn/bace_alcn

Test AUC: about 0.84; the paper has 0.854.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "lcn_splits/bace"}, {"variant": "alcn", "depth": 4, "dropconnect": 0.0})
