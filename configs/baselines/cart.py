"""One shallow decision tree, to check an installation. The tests use it too.

tabtree run baselines/cart
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "cart",
            "data": {"name": "sklearn/breast_cancer"},
            "model": {"max_depth": 3},
        }
    )
