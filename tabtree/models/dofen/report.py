"""DOFEN's part of an explanation.

The paper's importance counts a tree's columns alike, useful or not, so it is nearly flat on a small
table. Explanations keep the default, which follows the predictions.
"""

from typing import Any

import pandas as pd

from tabtree.core.trained_model import TrainedModel
from tabtree.models.dofen.explain import tree_shares, tree_statistics
from tabtree.models.dofen.words import trees_in_words
from tabtree.models.explanation import RowDetails, Section


def explain_row(model: TrainedModel, one_row: Any) -> RowDetails:
    shares = pd.Series(tree_shares(model, one_row)[0]).nlargest(3)
    lines = [
        f"Tree {tree} has {share:.1%} of the weight. It {words}."
        for (tree, share), words in zip(
            shares.items(), trees_in_words(model, shares.index), strict=True
        )
    ]
    return RowDetails("\n".join(lines))


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    deviations = tree_statistics(model, inputs)["deviation"]
    top = deviations.nlargest(8).index
    lines = [f"Tree {n} {words}." for n, words in zip(top, trees_in_words(model, top), strict=True)]
    note = (
        "The trees compete for each row, and the prediction follows those that win it. These are "
        "the ones whose weight differs most from row to row, with their strongest conditions."
    )
    return [Section(f"The {len(deviations):,} trees", note, "\n".join(lines))]
