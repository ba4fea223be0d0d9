"""A few rounds of scikit-learn's boosting, to check an installation. The tests use it too.

tabtree run baselines/gbdt
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "gbdt",
            "data": {"name": "sklearn/wine"},
            "model": {"n_rounds": 8, "learning_rate": 0.5},
        }
    )
