"""30 epochs on Bace at depth 12 with DropConnect 0.75; and the Jacobian of 64 of its rows."""

import numpy as np

from tabtree.data.catalogue import load_dataset

CASES = ("bace_30_epochs",)
OURS_ONLY = tuple(
    f"jacobian_{way}_depth_{depth}" for depth in (4, 12, 32) for way in ("scan", "autodiff")
)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the arrays that both sides get for this case."""
    dataset = load_dataset("lcn_splits/bace")
    rows = dataset.split(0).train
    return {
        "features": dataset.inputs[rows].toarray(),
        "classes": np.asarray(dataset.targets)[rows],
    }
