"""ELCN on Bace, with the paper's settings.

    tabtree run lcn/bace_elcn

Test AUC: about 0.87; the paper has 0.874.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import ELCN, config


def get_config() -> ConfigDict:
    return config({"name": "lcn_splits/bace"}, ELCN)
