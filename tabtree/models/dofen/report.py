"""DOFEN's part of an explanation.

The paper's importance counts a tree's columns alike, useful or not, so it is nearly flat on a small
table. Explanations keep the default, which follows the predictions.
"""

from typing import Any

import pandas as pd

from tabtree.models.dofen.explain import tree_shares, tree_statistics
from tabtree.models.explanation import RowDetails, Section
from tabtree.models.trained import TrainedModel


def explain_row(model: TrainedModel, one_row: Any) -> RowDetails:
    shares = pd.Series(tree_shares(model, one_row)[0])
    columns = tree_statistics(model, one_row)["columns"]
    lines = [
        f"Tree {tree} has {share:.1%} of the weight, and tests {', '.join(columns[tree])}."
        for tree, share in shares.nlargest(3).items()
    ]
    return RowDetails("\n".join(lines))


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    from matplotlib.figure import Figure

    trees = tree_statistics(model, inputs).sort_values("deviation", ascending=False)
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.stairs(trees["deviation"], fill=True)
    axes.set(xlabel="trees, in order", ylabel="deviation of the weight", xlim=(0, len(trees)))
    lines = [
        f"Tree {tree.Index}: deviation {tree.deviation:.3f}; tests {', '.join(tree.columns)}"
        for tree in trees.head(8).itertuples()
    ]
    note = "A tree matters if its weight varies from row to row. Pruning removes the right end."
    return [Section(f"The {len(trees)} trees", note, "\n".join(lines), figure)]
