"""TREE-G on ogbg-molhiv, with its scaffold split.

    tabtree run treeg/molhiv

Test AUC: about 0.79. The paper has 0.835.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config({"name": "ogb/molhiv"}, {"monitor": "auc"})
