"""A few rounds of XGBoost, to check an installation. The tests use it too.

tabtree run baselines/xgboost
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "xgboost",
            "data": {"name": "sklearn/wine"},
            "model": {"n_rounds": 6, "learning_rate": 0.5, "feature_share": 0.7},
        }
    )
