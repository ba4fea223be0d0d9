"""TREE-G on one of ten folds of IMDB-BINARY.

    tabtree run treeg/imdb_binary

The paper has accuracy 0.730. Set --config.data.split to 0 … 9 for the other folds.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "tu/IMDB-BINARY", "split": 0},
            "model": {},
        }
    )
