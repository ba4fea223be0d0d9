"""What the baselines' configs share."""

from typing import Any

from ml_collections import ConfigDict


def config(
    model_name: str, data: dict[str, Any], model: dict[str, Any], seed: int = 0
) -> ConfigDict:
    """Returns a run's config. `model` holds the settings that differ from the defaults."""
    return ConfigDict({"seed": seed, "model_name": model_name, "data": data, "model": model})
