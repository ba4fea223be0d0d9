"""Drawing one row's explanation."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tabtree._utils.escaping import add_legend

_MAX_CLASSES, _MAX_FEATURES = 6, 12


def draw_explanation(
    title: str,
    branch_features: dict[int, tuple[str, ...]],
    contributions: pd.DataFrame,
    scores: pd.Series,
) -> Figure:
    """Draws the top branches' contributions beside the features' scores.

    Args:
        title: The figure's title.
        branch_features: The branches to show, by number, with the columns that each reads.
        contributions: What every branch adds to each logit, [branches, classes].
        scores: The features' scores, the largest first.

    Returns:
        The figure.
    """
    shown = contributions.loc[list(branch_features)]
    classes = shown.abs().sum().nlargest(_MAX_CLASSES).index
    figure = Figure(figsize=(11, 2.2 + 0.9 * len(shown)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))

    height, positions = 0.8 / len(classes), np.arange(len(shown))
    for index, label in enumerate(classes):
        left.barh(positions - 0.4 + height * (index + 0.5), shown[label], height)
    names = [
        f"branch {number}\n" + "\n".join(textwrap.wrap(", ".join(features), 40, max_lines=4))
        for number, features in branch_features.items()
    ]
    left.set_yticks(positions, names, size=8, parse_math=False)
    left.axvline(0, color="black", linewidth=0.8)
    left.set(xlabel="contribution to the logit", title="Top branches, and what they read")
    add_legend(left, left.containers, classes, title="class", fontsize=8)

    scores = scores.head(_MAX_FEATURES)
    right.barh(range(len(scores)), scores, color="#666666")
    right.set_yticks(range(len(scores)), scores.index, size=8, parse_math=False)
    right.set(xlabel="share", title="Feature scores")
    for axes in (left, right):
        axes.invert_yaxis()
    return figure
