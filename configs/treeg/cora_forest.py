"""A randomised forest of TREE-G trees on normalised walks, for the vertices of Cora.

    tabtree run treeg/cora_forest

This goes beyond the paper. Set --config.data.name to planetoid/citeseer or planetoid/pubmed for
the other citation sets.
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "planetoid/cora"},
        {
            "ensemble": "randomised",
            "n_rounds": 1000,
            "feature_share": 0.2,
            "normalise": True,
            "min_walk_length": 2,
            "max_walk_length": 4,
            "walk_types": ("source",),
            "max_ancestor_distance": 0,
            "constant_feature": False,
            "max_leaves": 32,
            "max_depth": 32,
            "min_leaf_size": 5,
        },
    )
