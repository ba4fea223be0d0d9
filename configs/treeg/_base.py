"""What TREE-G's configs share."""

from typing import Any

from ml_collections import ConfigDict


def config(data: dict[str, Any], model: dict[str, Any], seed: int = 0) -> ConfigDict:
    """Returns a run's config. `model` holds what differs from the defaults, the paper's."""
    return ConfigDict({"seed": seed, "model_name": "treeg", "data": data, "model": model})
