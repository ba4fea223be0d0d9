"""A few seconds of TREE-G on generated graphs, to check an installation. The tests use it too.

tabtree run treeg/tiny
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "synthetic/red_isolated_vertex"},
            "model": {
                "n_rounds": 6,
                "learning_rate": 0.5,
                "max_leaves": 5,
                "max_walk_length": 1,
                "walk_type_share": 0.5,
            },
        }
    )
