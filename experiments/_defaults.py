"""An estimator's defaults as the settings of a run."""

import dataclasses
from typing import Any


def settings_of(estimator: Any, config: Any) -> dict[str, Any]:
    """Those that differ from the defaults of `config`, the model's `Config`."""
    own = estimator().get_params()
    return {
        f"model.{field.name}": own[field.name]
        for field in dataclasses.fields(config)
        if field.default not in (own[field.name], dataclasses.MISSING)
    }
