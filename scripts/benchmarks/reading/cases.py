"""Files of a million rows by 20 columns and a target."""

import numpy as np

from benchmarks.rivals.measure import table

CASES = ()
OURS_ONLY = tuple(
    f"{cells}_by_{reader}"
    for cells in ("short_numbers", "long_numbers", "mixed_cells")
    for reader in ("tabtree", "pandas")
)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the numbers that every file is made from."""
    return dict(zip(("features", "classes"), table(1_000_000, 0), strict=True))
