"""LCN on Bace, with the paper's settings.

    tabtree run lcn/bace

Test AUC: about 0.82; the paper has 0.839.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "lcn_splits/bace"},
            "model": {"variant": "lcn", "depth": 12, "dropconnect": 0.75},
        }
    )
