"""LightGBM on summaries of each vertex's neighbours, to check an installation. Tests use it too.

tabtree run baselines/neighbour_lightgbm
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    settings = {"n_rounds": 10, "max_leaves": 4, "feature_share": 0.8}
    return config("neighbour_lightgbm", {"name": "synthetic/communities"}, settings)
