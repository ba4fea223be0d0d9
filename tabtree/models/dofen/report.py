"""DOFEN's part of an explanation.

The paper's importance counts a tree's columns alike, useful or not, so it is nearly flat on a small
table. Explanations therefore keep the default importance, which follows the predictions.
"""

from collections.abc import Iterable

import pandas as pd

from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs
from tabtree.models.dofen.explain import predictors_of, tree_shares, tree_statistics
from tabtree.models.explanation import RowDetails, Section


def explain_row(model: TrainedModel, one_row: Inputs) -> RowDetails:
    """Describes the three trees that weigh most for a row.

    Args:
        model: A trained DOFEN or Grove.
        one_row: A table of one row.

    Returns:
        The details, with a line of text for each tree.
    """
    shares = pd.Series(tree_shares(model, one_row)[0]).nlargest(3)
    descriptions = describe_trees(model, shares.index)
    lines = [
        f"Tree {tree} has {share:.1%} of the weight. It {descriptions[tree]}."
        for tree, share in shares.items()
    ]
    return RowDetails("\n".join(lines))


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Describes the eight trees whose weight varies most.

    Args:
        model: A trained DOFEN or Grove.
        inputs: The rows over which the weights are compared.

    Returns:
        One section for the page of `tabtree explain`.
    """
    deviations = tree_statistics(model, inputs)["deviation"]
    descriptions = describe_trees(model, deviations.nlargest(8).index)
    lines = [f"Tree {tree} {words}." for tree, words in descriptions.items()]
    note = (
        "The trees compete for each row, and the prediction follows those that win it. These are "
        "the ones whose weight differs most from row to row, with their strongest conditions."
    )
    return [Section(f"The {len(deviations):,} trees", note, "\n".join(lines))]


def describe_trees(model: TrainedModel, trees: Iterable[int]) -> dict[int, str]:
    """Returns words about each of these trees, which are numbered through a bag's models."""
    predictors = predictors_of(model)
    size = len(predictors[0].variables["structure"]["trees"])
    return {tree: predictors[tree // size].describe(tree % size, model.encoder) for tree in trees}
