"""A few seconds of Grove on the wine set, to check an installation. The tests use it too.

tabtree run grove/tiny
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    """Returns the config of one small Grove, without a bag."""
    model = {"n_trees": 24, "depth": 3, "n_forests": 2, "hidden_size": 16}
    training = {"n_bags": 1, "epochs": 15, "batch_size": 16, "patience": None}
    data = {"name": "sklearn/wine"}
    return ConfigDict({"seed": 0, "model_name": "grove", "data": data, "model": model | training})
