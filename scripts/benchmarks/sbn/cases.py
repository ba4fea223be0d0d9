"""One training epoch at batch 256, on the teacher of the paper's first version (BranchNet)."""

import numpy as np

from tabtree.data.catalogue import load_dataset

_SETS = {"zernike_epoch": "cc18/mfeat-zernike", "pendigits_epoch": "cc18/pendigits"}
CASES = tuple(_SETS)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the arrays that both sides get for this case."""
    dataset = load_dataset(_SETS[case])
    rows = dataset.split(0).train
    rows = rows[: len(rows) // 256 * 256]  # the authors' code drops a short last batch
    classes = np.unique(dataset.targets, return_inverse=True)[1]
    return {
        "features": dataset.inputs.to_numpy(np.float32)[rows],
        "classes": classes[rows].astype(np.int32),
    }
