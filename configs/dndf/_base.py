"""What dNDF's configs share."""

from typing import Any

from ml_collections import ConfigDict

# Every step trains all trees, which needs far fewer epochs than the paper's one tree a step.
ALL_TREES: dict[str, Any] = {"trees_per_step": "all", "leaf_iterations": 1, "schedule": "cosine"}
# The same network and training under either head.
LENET: dict[str, Any] = {
    "backbone": "lenet",
    "schedule": "cosine",
    "epochs": 8,
    "batch_size": 128,
    "learning_rate": 0.002,
}


def config(data: dict[str, Any], model: dict[str, Any], seed: int = 0) -> ConfigDict:
    """Returns a run's config. `model` holds what differs from the defaults, the paper's."""
    return ConfigDict({"seed": seed, "model_name": "dndf", "data": data, "model": model})
