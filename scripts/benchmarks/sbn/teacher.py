"""The same trees, and so the same hidden units, for both sides."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier


def teacher(data: dict[str, np.ndarray]) -> ExtraTreesClassifier:
    """Fits extremely randomised trees of the paper's number and size."""
    bits = round(np.log2(data["features"].shape[1]))
    n_trees = int(data["classes"].max()) + 1 + bits
    forest = ExtraTreesClassifier(n_trees, max_leaf_nodes=2 ** (bits + 4), random_state=0)
    return forest.fit(data["features"], data["classes"])
