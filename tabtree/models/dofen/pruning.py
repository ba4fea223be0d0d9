"""Removing the trees whose weight varies least from row to row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tabtree.errors import InputError
from tabtree.models.dofen.explain import tree_statistics
from tabtree.models.dofen.forests import REMOVED
from tabtree.training.problem import Variables

if TYPE_CHECKING:
    from tabtree.models.trained import TrainedModel


def prune(model: TrainedModel, inputs: Any, ratio: float) -> TrainedModel:
    """A smaller model, without the `ratio` of trees whose weight deviates least over `inputs`."""
    if not 0 <= ratio < 1:
        raise InputError(f"The pruning ratio must be at least 0 and below 1, not {ratio}.")
    deviation = tree_statistics(model, inputs)["deviation"].to_numpy()
    n_removed = int(ratio * len(deviation) + 1e-9)
    kept = np.sort(np.argsort(deviation, kind="stable")[min(n_removed, len(deviation) - 1) :])
    return model.with_variables(keep_trees(model.variables, kept))


def keep_trees(variables: Variables, kept: np.ndarray) -> Variables:
    """Variables with only these trees. Each forest keeps its surviving trees and gains none."""
    params, structure = variables["params"], variables["structure"]
    # One place longer than the pool, so that REMOVED (-1) maps to REMOVED.
    new_number = np.full(len(structure["trees"]) + 1, REMOVED, np.int32)
    new_number[kept] = np.arange(len(kept))
    forests = -np.sort(-new_number[structure["forests"]], axis=1)  # survivors first
    survivors = (forests != REMOVED).sum(axis=1)
    if not survivors.any():
        raise InputError("Pruning this much leaves no tree in any forest. Lower the ratio.")

    def of_kept_trees(collection: dict) -> dict:
        """The arrays of these modules have a row per tree, but for the categories' positions."""
        return {
            module: {name: a if name == "positions" else a[kept] for name, a in arrays.items()}
            for module, arrays in collection.items()
            if module in ("weights", "thresholds")
        }

    return {
        "params": {
            **params,
            **of_kept_trees(params),
            "ensemble": {
                **params["ensemble"],
                "embeddings": params["ensemble"]["embeddings"][kept],
            },
        },
        "structure": {
            **of_kept_trees(structure),
            "trees": structure["trees"][kept],
            "forests": forests[survivors > 0, : survivors.max()],
        },
    }
