"""A few seconds of the blend on the wine set, to check an installation. The tests use it too.

tabtree run blend/tiny
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    """Returns the config of a blend of small models, on two folds."""
    members = {
        "boosted_trees": {"n_rounds": 2, "depth": 3},
        "linear": {},
        "extra_trees": {"n_trees": 8},
    }
    model, data = {"members": members, "n_bags": 2}, {"name": "sklearn/wine"}
    return ConfigDict({"seed": 0, "model_name": "blend", "data": data, "model": model})
