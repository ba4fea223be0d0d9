"""What XGBoost, LightGBM and CatBoost have in common. Each is saved in its own portable format."""

from typing import Any

import numpy as np

from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.data.encoding.layout import Layout
from tabtree.models.baselines.shared.configs import BoosterConfig
from tabtree.models.baselines.shared.outputs import FitOne, fit_outputs
from tabtree.training.problem import Problem, Variables
from tabtree.training.stopping import require_validation


def fit_boosters(fit_one: FitOne, config: BoosterConfig, problem: Problem) -> Variables:
    """`fit_one` gets validation rows only if it is to stop on them."""
    if config.patience is not None:
        require_validation(problem, "Stopping early ('patience')")
        return fit_outputs(fit_one, problem, with_codes)
    return fit_outputs(lambda task, train, _: fit_one(task, train, None), problem, with_codes)


def with_codes(inputs: Any, layout: Layout) -> Any:
    """The numeric columns, then the categories' codes, which these libraries split themselves."""
    if not layout.cardinalities:
        return as_matrix(inputs, layout)
    return np.hstack([inputs["numeric"], inputs["categorical"]], dtype=np.float32)


def category_places(layout: Layout) -> list[int]:
    return list(range(layout.n_numeric, layout.n_columns))


def stored(content: bytes | bytearray) -> Variables:
    return {"booster": np.frombuffer(content, np.uint8)}
