"""LLN on HIV, with the paper's settings.

    tabtree run lcn/hiv_lln

Test AUC: the paper has 0.737.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "moleculenet/hiv"},
            "model": {"variant": "lln", "depth": 11, "dropconnect": 0.25},
        }
    )
