"""The default classifiers on a table of 20 columns, through their public methods alone."""

import numpy as np

from benchmarks.rivals.measure import table

_ESTIMATORS = ("Blend", "Grove", "DOFEN", "LCN", "ELCN", "SBN", "DNDF")
CASES = ()
OURS_ONLY = (
    "Grove_first_fit",
    "Grove_100000_rows",
    "Grove_one_numeric_row",
    *(f"{name}_one_mixed_row" for name in _ESTIMATORS),
)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns 1,000 training rows with their classes, and the new rows to predict."""
    features, classes = table(1000, 0)
    new_features, _ = table(100_000 if case.endswith("100000_rows") else 1, 1)
    return {"features": features, "classes": classes, "new_features": new_features}
