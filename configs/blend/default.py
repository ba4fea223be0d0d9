"""The blend as `BlendClassifier` and `tabtree fit` train it, here on the breast cancer set.

    tabtree run blend/default

Any other table is one override away:

    tabtree run blend/default --config.data.name=data.csv --config.data.target=label
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    """Returns the config. It needs no validation rows, since each model holds out a fold."""
    data = {"name": "sklearn/breast_cancer", "max_validation_rows": 0}
    return ConfigDict({"seed": 0, "model_name": "blend", "data": data, "model": {}})
