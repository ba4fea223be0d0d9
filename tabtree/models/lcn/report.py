"""LCN's part of an explanation: a row's path through the tree, and the tree's top levels."""

import numpy as np
import scipy.sparse

from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.design_matrix import DesignMatrix
from tabtree.data.encoding.layout import Inputs
from tabtree.models.explanation import RowDetails, Section, first_of_bag
from tabtree.models.lcn.conversion import NotATreeError
from tabtree.models.lcn.ensemble import count_members
from tabtree.models.lcn.explain import to_tree
from tabtree.models.lcn.tree import ObliqueTree


def explain_row(model: TrainedModel, one_row: Inputs) -> RowDetails:
    """Returns the row's path, and each column's share of the terms that the path tests."""
    try:
        tree, which = _first_tree(model, one_row)
    except NotATreeError:
        return RowDetails()
    # Within a region no single column moves the output, so the path's own terms say more. This
    # tree was expanded for one row, so its nodes are that path.
    design = DesignMatrix.of(model.encoder)
    (row,) = scipy.sparse.csr_array(design.in_units(one_row)).toarray()
    terms = np.abs(tree.weights * (row - design.centres))  # [nodes, features]
    shares_by_node = terms / (terms.sum(axis=1, keepdims=True) + 1e-30)
    totals = np.bincount(design.sources, shares_by_node.sum(axis=0))
    shares = model.by_column(totals / (totals.sum() or 1))
    return RowDetails(f"Its path through the tree{which}:\n{tree.path(one_row)}", shares)


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Returns a section with the top of the tree, or one that says why there is no tree."""
    try:
        tree, which = _first_tree(model, inputs)
    except NotATreeError as error:
        n_networks = sum(count_members(bag.variables) for bag in model.bags)
        note = (
            f"This model has {n_networks} networks of "
            f"{model.config.depth} neurons, of the variant '{model.config.variant}'. {error}"
        )
        return [Section("The networks", note)]
    note = f"Its top levels. These rows reach {len(tree.values)} of its leaves."
    return [Section(f"The oblique tree{which}", note, tree.rules(max_depth=3), tree.draw())]


def _first_tree(model: TrainedModel, inputs: Inputs) -> tuple[ObliqueTree, str]:
    """Returns the first of the model's trees, and words that say which it is if there are more."""
    model, in_bag = first_of_bag(model)
    member, label, which = None, None, ""
    if count_members(model.variables) > 1:
        member, which = 0, " of the first member"
    if model.fitted.task.has_labels:
        label = str(model.classes_[0])
        which += f" for {label}"
    return to_tree(model, inputs, label, member), which + in_bag
