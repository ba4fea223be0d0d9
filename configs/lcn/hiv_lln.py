"""LLN on HIV, with the paper's settings.

    tabtree run lcn/hiv_lln

Test AUC: the paper has 0.737.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config({"name": "moleculenet/hiv"}, {"variant": "lln", "depth": 11, "dropconnect": 0.25})
