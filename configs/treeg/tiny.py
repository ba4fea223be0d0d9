"""A few seconds of TREE-G on generated graphs, to check an installation. The tests use it too.

tabtree run treeg/tiny
"""

from ml_collections import ConfigDict

from tabtree.configs.treeg._base import config


def get_config() -> ConfigDict:
    return config(
        {"name": "synthetic/red_isolated_vertex"},
        {
            "n_rounds": 6,
            "learning_rate": 0.5,
            "max_leaves": 5,
            "max_walk_length": 1,
            "walk_type_share": 0.5,
        },
    )
