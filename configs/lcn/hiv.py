"""LCN on HIV, with the paper's settings.

    tabtree run lcn/hiv

Test AUC: about 0.73; the paper has 0.728.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "moleculenet/hiv"},
            "model": {"variant": "lcn", "depth": 7, "dropconnect": 0.75},
        }
    )
