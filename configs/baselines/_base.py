"""What the baselines' configs share."""

from typing import Any

from ml_collections import ConfigDict


def config(
    model_name: str, data: dict[str, Any], model: dict[str, Any], seed: int = 0
) -> ConfigDict:
    """`model` holds what differs from the baseline's own settings, which are the defaults."""
    return ConfigDict({"seed": seed, "model_name": model_name, "data": data, "model": model})
