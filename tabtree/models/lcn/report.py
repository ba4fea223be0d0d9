"""LCN's part of an explanation."""

from typing import Any

import numpy as np
import scipy.sparse

from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.design_matrix import DesignMatrix
from tabtree.models.explanation import RowDetails, Section, first_of_bag
from tabtree.models.lcn.conversion import NotATreeError
from tabtree.models.lcn.explain import to_tree
from tabtree.models.lcn.tree import ObliqueTree


def explain_row(model: TrainedModel, one_row: Any) -> RowDetails:
    try:
        tree, which = _first_tree(model, one_row)
    except NotATreeError:
        return RowDetails()
    # Within a region no single column moves the output, so the path's own terms say more. This
    # tree was expanded for one row, so its nodes are that path.
    design = DesignMatrix.of(model.encoder)
    (row,) = scipy.sparse.csr_array(design.in_units(one_row)).toarray()
    terms = np.abs(tree.weights * (row - design.centres))
    totals = np.bincount(design.sources, (terms / (terms.sum(1, keepdims=True) + 1e-30)).sum(0))
    shares = model.by_column(totals / (totals.sum() or 1))
    return RowDetails(f"Its path through the tree{which}:\n{tree.path(one_row)}", shares)


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    try:
        tree, which = _first_tree(model, inputs)
    except NotATreeError as error:
        n_networks = sum(len(bag.variables["member_weights"]) for bag in model.bags)
        note = (
            f"This model has {n_networks} networks of "
            f"{model.config.depth} neurons, of the variant '{model.config.variant}'. {error}"
        )
        return [Section("The networks", note)]
    note = f"Its top levels. These rows reach {len(tree.values)} of its leaves."
    return [Section(f"The oblique tree{which}", note, tree.rules(max_depth=3), tree.draw())]


def _first_tree(model: TrainedModel, inputs: Any) -> tuple[ObliqueTree, str]:
    label = str(model.classes_[0]) if model.fitted.task.has_labels else None
    model, in_bag = first_of_bag(model)
    member = 0 if len(model.variables["member_weights"]) > 1 else None
    which = " of the first member" * (member is not None) + (f" for {label}" if label else "")
    return to_tree(model, inputs, label, member), which + in_bag
