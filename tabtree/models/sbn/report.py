"""SBN's part of an explanation: a row's top branches, and the model's."""

import numpy as np

from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs
from tabtree.models.explanation import RowDetails, Section
from tabtree.models.sbn.explain import branch, branch_effects, explain


def explain_row(model: TrainedModel, one_row: Inputs) -> RowDetails:
    """Returns the paper's local explanation, with a score for every column."""
    explanation = explain(model, one_row)
    columns = model.by_column(np.zeros(len(model.feature_names))).index
    scores = explanation.feature_scores.reindex(columns, fill_value=0)
    return RowDetails(str(explanation), scores, explanation.draw if explanation.branches else None)


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Returns a section with the eight branches that move the logits most."""
    effects = branch_effects(model)
    text = "\n".join(str(branch(model, int(unit))) for unit in np.argsort(-effects)[:8])
    note = "Those that move the logits most. The network no longer tests the origins' thresholds."
    return [Section(f"The {len(effects)} branches", note, text)]
