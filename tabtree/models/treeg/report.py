"""TREE-G's part of an explanation."""

from typing import Any

import pandas as pd

from tabtree.core.trained_model import TrainedModel
from tabtree.data.graphs.sets import Vertices
from tabtree.models.explanation import RowDetails, Section
from tabtree.models.treeg.explain import explain, feature_importance, rules


def importance(model: TrainedModel, inputs: Any) -> pd.Series:
    return feature_importance(model)


def explain_row(model: TrainedModel, one_row: Any) -> RowDetails:
    if isinstance(one_row, Vertices):
        found = explain(model, one_row.graph, int(one_row.numbers[0]))
    else:
        found = explain(model, one_row[0])
    used = (found.edge_importance > 0).sum()
    text = f"The splits on its paths walk over {used} of the {len(found.edges)} edges."
    return RowDetails(text, pd.Series(found.vertex_importance).rename_axis("vertex"), found.draw)


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    note = (
        "V is all vertices. A test may make two subsets of them, which later tests use. "
        "The feature (one) is 1 at every vertex, so it counts plain walks."
    )
    return [Section(f"The first of {len(model.variables['values'])} trees", note, rules(model))]
