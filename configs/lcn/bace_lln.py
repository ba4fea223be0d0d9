"""LLN on Bace, with the paper's settings.

    tabtree run lcn/bace_lln

Test AUC: about 0.81; the paper has 0.818.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "lcn_splits/bace"},
            "model": {"variant": "lln", "depth": 5, "dropconnect": 0.25},
        }
    )
