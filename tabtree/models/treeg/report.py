"""TREE-G's part of an explanation: the features' gains, a row's vertices, and the first tree."""

import pandas as pd

from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs
from tabtree.data.graphs.sets import Vertices
from tabtree.models.explanation import RowDetails, Section
from tabtree.models.treeg.explain import explain, feature_importance
from tabtree.models.treeg.text import rules


def importance(model: TrainedModel, inputs: Inputs) -> pd.Series:
    """Returns each feature's share of the gain, which does not depend on the inputs."""
    return feature_importance(model)


def explain_row(model: TrainedModel, one_row: Inputs) -> RowDetails:
    """Returns the paper's vertex importance for one graph or vertex."""
    if isinstance(one_row, Vertices):
        explanation = explain(model, one_row.graph, int(one_row.numbers[0]))
    else:
        explanation = explain(model, one_row[0])
    n_used = (explanation.edge_importance > 0).sum()
    text = f"The splits on its paths walk over {n_used} of the {len(explanation.edges)} edges."
    shares = pd.Series(explanation.vertex_importance).rename_axis("vertex")
    return RowDetails(text, shares, explanation.draw)


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Returns a section with the first tree in words."""
    note = (
        "V is all vertices. A test may make two subsets of them, which later tests use. "
        "The feature (one) is 1 at every vertex, so it counts plain walks."
    )
    return [Section(f"The first of {len(model.variables['values'])} trees", note, rules(model))]
