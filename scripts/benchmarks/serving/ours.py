"""Our estimators, exported or explained."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime

import tabtree
from tabtree.export.graph import to_onnx


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the function to time: the first new row's prediction, or all their attributions."""
    model = getattr(tabtree, f"{case.partition('_')[0]}Classifier")(random_state=0)
    model.fit(data["features"], data["classes"])
    if case.endswith("attributions"):
        return partial(model.attributions, data["new_features"])
    session = onnxruntime.InferenceSession(to_onnx(model.model_).SerializeToString())
    columns = data["new_features"][:1].T.astype(np.float64)
    row = {node.name: column for node, column in zip(session.get_inputs(), columns, strict=True)}
    return partial(session.run, None, row)
