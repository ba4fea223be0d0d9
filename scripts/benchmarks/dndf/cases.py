"""70 trees of depth 10 on 8 of Letter's 16 features each, and 500 of its rows."""

import numpy as np

from tabtree.data.catalogue import load_dataset

CASES = ("all_trees_step", "leaf_update")  # the update is 20 iterations, as in the port
OURS_ONLY = ("one_tree_step",)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the arrays that both sides get for this case."""
    dataset = load_dataset("ndf/letter")
    features = (dataset.inputs - dataset.inputs.mean(axis=0)) / dataset.inputs.std(axis=0)
    classes = np.unique(dataset.targets, return_inverse=True)[1]
    return {
        "features": features[:500].astype(np.float32),
        "classes": classes[:500].astype(np.int32),
    }
