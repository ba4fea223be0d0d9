"""ELCN on HIV, with the paper's settings.

    tabtree run lcn/hiv_elcn

Test AUC: the paper has 0.757.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import ELCN, config


def get_config() -> ConfigDict:
    return config({"name": "moleculenet/hiv"}, ELCN)
