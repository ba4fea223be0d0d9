"""ALCN on Tox21, one model per label.

    tabtree run lcn/tox21_alcn

Test AUC: the paper has 0.814. The paper searches depth and DropConnect for each label and does not
record the winners, so this uses its settings for HIV. The split is not the paper's.
"""

from ml_collections import ConfigDict

from tabtree.configs.lcn._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "moleculenet/tox21"}, {"variant": "alcn", "depth": 6, "dropconnect": 0.75}
    )
