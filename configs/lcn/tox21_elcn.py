"""ELCN on Tox21, one model per label.

    tabtree run lcn/tox21_elcn

Test AUC: the paper has 0.822. The split is not the paper's.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import ELCN, config


def get_config() -> ConfigDict:
    return config({"name": "moleculenet/tox21"}, ELCN)
