"""ALCN on Bace, with the paper's settings.

    tabtree run lcn/bace_alcn

Test AUC: about 0.84; the paper has 0.854.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "lcn",
            "data": {"name": "lcn_splits/bace"},
            "model": {"variant": "alcn", "depth": 4, "dropconnect": 0.0},
        }
    )
