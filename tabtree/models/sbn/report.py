"""SBN's part of an explanation."""

from typing import Any

import numpy as np

from tabtree.core.trained_model import TrainedModel
from tabtree.models.explanation import RowDetails, Section
from tabtree.models.sbn.explain import branch, branch_pull, explain


def explain_row(model: TrainedModel, one_row: Any) -> RowDetails:
    found = explain(model, one_row)
    scores = found.feature_scores.reindex(
        model.by_column(np.zeros(len(model.feature_names))).index, fill_value=0
    )
    return RowDetails(str(found), scores, found.draw if found.branches else None)


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    pull = branch_pull(model)
    text = "\n".join(str(branch(model, int(unit))) for unit in np.argsort(-pull)[:8])
    note = "Those that move the logits most. The network no longer tests the origins' thresholds."
    return [Section(f"The {len(pull)} branches", note, text)]
