"""What LCN's configs share."""

from typing import Any

from ml_collections import ConfigDict

# The paper's boosted ensemble.
ELCN: dict[str, Any] = {
    "variant": "alcn",
    "depth": 12,
    "dropconnect": 0.75,
    "n_members": 64,
    "optimiser": "amsgrad",
    "learning_rate": 0.01,
    "schedule": "constant",
    "batch_size": 256,
    "monitor": "auc",
}
# The paper's regression: a hidden layer in the head, on raw features.
PDBBIND: dict[str, Any] = {"dropconnect": 0.25, "head_layers": 1, "scaling": "raw"}


def config(data: dict[str, Any], model: dict[str, Any], seed: int = 0) -> ConfigDict:
    """Returns a run's config. `model` holds what differs from the defaults, the paper's."""
    return ConfigDict({"seed": seed, "model_name": "lcn", "data": data, "model": model})
