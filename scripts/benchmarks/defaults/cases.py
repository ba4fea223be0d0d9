"""Each default classifier, fitted for six epochs on 10,000 rows of 20 columns."""

import numpy as np

from benchmarks.rivals.measure import table

CASES = ()
OURS_ONLY = ("Grove", "LCN", "SBN", "DNDF")


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the table, which is the same for every case."""
    return dict(zip(("features", "classes"), table(10_000, 0), strict=True))
