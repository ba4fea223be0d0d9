"""Grove as `GroveClassifier` and `tabtree fit` train it: a bag of 8, here on the digits.

    tabtree run grove/default

Any other table is one override away:

    tabtree run grove/default --config.data.name=data.csv --config.data.target=label
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    """Returns the config. It needs no validation rows, since each model holds out a fold."""
    data = {"name": "sklearn/digits", "max_validation_rows": 0}
    return ConfigDict({"seed": 0, "model_name": "grove", "data": data, "model": {}})
