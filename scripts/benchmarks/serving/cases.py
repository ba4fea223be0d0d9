"""The default classifiers, fitted on 1,000 rows of 20 columns of numbers."""

import numpy as np

from benchmarks.rivals.measure import table

CASES = ()
OURS_ONLY = (
    *(f"{name}_onnx_row" for name in ("Blend", "Grove", "LCN", "SBN", "DNDF")),
    "Grove_attributions",
)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the training rows with their classes, and 100 new rows."""
    features, classes = table(1000, 0)
    return {"features": features, "classes": classes, "new_features": table(100, 1)[0]}
