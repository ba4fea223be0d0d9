"""Our estimators, at their defaults but for the epochs."""

from collections.abc import Callable

import numpy as np

import tabtree.estimators.tables


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the function to time: one fit."""
    settings = {"column_choice": "random"} if case == "Grove" else {}
    model = getattr(tabtree, f"{case}Classifier")(epochs=6, random_state=0, **settings)
    return lambda: model.fit(data["features"], data["classes"])
