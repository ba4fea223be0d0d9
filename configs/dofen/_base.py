"""What DOFEN's configs share."""

from typing import Any

from ml_collections import ConfigDict


def config(data: dict[str, Any], model: dict[str, Any], seed: int = 0) -> ConfigDict:
    """`model` holds what differs from the paper's settings, which are the defaults."""
    return ConfigDict({"seed": seed, "model_name": "dofen", "data": data, "model": model})
