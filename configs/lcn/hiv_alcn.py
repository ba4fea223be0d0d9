"""ALCN on HIV, with the paper's settings.

    tabtree run lcn/hiv_alcn

Test AUC: the paper has 0.738.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "moleculenet/hiv"},
            "model": {"variant": "alcn", "depth": 6, "dropconnect": 0.75},
        }
    )
