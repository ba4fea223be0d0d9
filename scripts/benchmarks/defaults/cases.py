"""Each default classifier, fitted for six epochs on 10,000 rows of 20 columns."""

import numpy as np

from benchmarks.rivals.measure import table

CASES = ()
OURS_ONLY = ("DOFEN", "LCN", "SBN", "DNDF")


def data(case: str) -> dict[str, np.ndarray]:
    return dict(zip(("features", "classes"), table(10_000, 0), strict=True))
