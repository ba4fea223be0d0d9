"""Explaining an SBN through its branches: their origins, one row's prediction, and importance."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tabtree.data.encoding.layout import Inputs
from tabtree.errors import InputError, unknown
from tabtree.layers.features import dense_features
from tabtree.models.sbn.branches import Origins
from tabtree.models.sbn.fit import network_variables
from tabtree.models.sbn.network import SBN
from tabtree.models.sbn.objective import BranchLoss
from tabtree.models.sbn.teacher import fit_teacher

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike
    from sklearn.pipeline import Pipeline

    from tabtree.core.trained_model import TrainedModel
    from tabtree.data.encoding.design_matrix import DesignMatrix


@dataclass(frozen=True)
class Branch:
    """Describes a hidden unit, and where in the teacher it came from.

    The thresholds are only its origin: the network tests none of them.

    Attributes:
        number: The unit's number. A bag's units are counted through all its models.
        tree: The teacher's tree, counted likewise.
        node: scikit-learn's number, in that tree, of the node at which the branch ends.
        conditions: The tests from the root down to that node.
        split: The node's own test.
        features: The columns that the unit reads.
    """

    number: int
    tree: int
    node: int
    conditions: tuple[str, ...]
    split: str
    features: tuple[str, ...]

    def __str__(self) -> str:
        where = " and ".join(self.conditions) or "the root"
        return (
            f"Branch {self.number} reads {', '.join(self.features)}.\n"
            f"  Origin: tree {self.tree}, node {self.node}, at {where}; it split on {self.split}."
        )


@dataclass(frozen=True, eq=False)
class Explanation:
    """Explains one row's prediction by the branches that add most to it.

    Attributes:
        prediction: The predicted class.
        probability: Its probability.
        contributions: What each branch adds to each logit, [branches, classes]. A column sums to
            its class's logit or, in a bag, to the models' mean logit, before any calibration.
        branches: The branches that add most to the predicted class.
        feature_scores: The scores of the columns that those branches read, summing to one.
    """

    prediction: Hashable
    probability: float
    contributions: pd.DataFrame
    branches: tuple[Branch, ...]
    feature_scores: pd.Series

    def __str__(self) -> str:
        lines = [f"{self._title}."]
        for top_branch in self.branches:
            largest = self.contributions.loc[top_branch.number].sort_values(ascending=False).head(5)
            added = ", ".join(f"{value:+.3g} to {label}" for label, value in largest.items())
            lines += [str(top_branch), f"  Adds: {added}"]
        scores = ", ".join(f"{name} {score:.2f}" for name, score in self.feature_scores.items())
        return "\n".join([*lines, f"Feature scores: {scores or 'none'}."])

    def draw(self) -> Figure:
        """Returns a matplotlib figure of the top branches' contributions and the feature scores."""
        from tabtree.models.sbn.drawing import draw_explanation

        features = {top_branch.number: top_branch.features for top_branch in self.branches}
        return draw_explanation(self._title, features, self.contributions, self.feature_scores)

    @property
    def _title(self) -> str:
        return f"Predicted {self.prediction}, with probability {self.probability:.3f}"


def branch(model: TrainedModel, number: int) -> Branch:
    """Describes one hidden unit.

    Args:
        model: An SBN model.
        number: The unit's number, from 0.

    Returns:
        The columns that it reads, and its path in the teacher.
    """
    design, units = _design(model), _units(model)
    if number not in range(len(units)):
        raise InputError(f"The model has {len(units)} branches, so there is no branch {number}.")
    return _describe(design, number, units[number])


def all_branches(model: TrainedModel) -> list[Branch]:
    """Describes every hidden unit, as `branch` describes one."""
    design = _design(model)
    return [_describe(design, number, unit) for number, unit in enumerate(_units(model))]


def explain(model: TrainedModel, inputs: Inputs, row: int = 0, n_branches: int = 3) -> Explanation:
    """Gives the paper's local explanation of one row.

    A branch contributes its final activation times r₂·W2. Feature i scores the sum, over the top
    branches, of `contribution × |r₁·W1[branch, i] × z_i|`, where z is the row after the first
    norm.

    Args:
        model: An SBN model.
        inputs: A table like the model's.
        row: The position of the row in `inputs`.
        n_branches: The most branches to name. Only those that add to the prediction count.

    Returns:
        The explanation, which prints, and has `draw()`.
    """
    import pandas as pd

    from tabtree.data.dataset import count_rows, take_rows

    networks, inputs = _bound_networks(model), model.as_rows(inputs)
    if not 0 <= row < count_rows(inputs):
        raise InputError(f"There are {count_rows(inputs)} rows, so there is no row {row}.")
    encoded = model.encoder.encode(take_rows(inputs, slice(row, row + 1)))
    features = dense_features(encoded, model.encoder.layout)
    output_terms, input_terms = [], []  # [branches, classes] and [branches, features], by network
    for network in networks:
        w1, w2 = map(np.asarray, network.matrices())
        activations = np.asarray(network.embed(features), np.float64)
        output_terms.append(activations.T * w2.T / len(networks))
        input_terms.append(np.abs(w1 * np.asarray(network.input_norm(features, False, None))))

    contributions = np.vstack(output_terms)
    (probabilities,) = model.predict_encoded(encoded)
    predicted = probabilities.argmax()
    support = contributions[:, predicted]
    top = [int(unit) for unit in np.argsort(-support)[:n_branches] if support[unit] > 0]
    scores = _shares_by_column(model, support[top] @ np.vstack(input_terms)[top])
    return Explanation(
        prediction=model.classes_[predicted],
        probability=float(probabilities[predicted]),
        contributions=pd.DataFrame(contributions, columns=model.classes_).rename_axis("branch"),
        branches=tuple(branch(model, unit) for unit in top),
        feature_scores=scores[scores > 0].sort_values(ascending=False),
    )


def feature_importance(
    model: TrainedModel, kind: Literal["structure", "weights"] = "structure"
) -> pd.Series:
    """Returns each column's overall importance.

    Args:
        model: An SBN model.
        kind: "structure" is the paper's: the column's share of W1's non-zeros, which training does
            not change. "weights" splits each branch's effect on the logits among its features, by
            their trained weights.

    Returns:
        A share for each column, summing to one.
    """
    if kind not in ("structure", "weights"):
        raise unknown("kind of importance", kind, ("structure", "weights"))
    n_features = model.encoder.layout.n_dense
    totals = np.zeros(n_features)
    for bag, network in zip(model.bags, _bound_networks(model), strict=True):
        if kind == "structure":
            np.add.at(totals, bag.variables["structure"]["w1_cells"] % n_features, 1)
        else:
            w1, _ = network.matrices()
            weights = np.abs(np.asarray(w1) * _scale_of(bag, "input_norm"))
            totals += branch_effects(bag) / np.maximum(weights.sum(axis=1), 1e-30) @ weights
    return _shares_by_column(model, totals)


def branch_effects(model: TrainedModel) -> np.ndarray:
    """Returns how far each branch typically moves the logits apart: [branches]."""
    effects = []
    for bag, network in zip(model.bags, _bound_networks(model), strict=True):
        _, w2 = network.matrices()
        # After its norm a branch varies by |scale|. What it adds to all classes alike is no effect.
        effects.append(np.abs(_scale_of(bag, "output_norm")) * np.asarray(w2).std(axis=0))
    return np.concatenate(effects)


def stability(
    models: Sequence[TrainedModel], inputs: Inputs, row: int = 0
) -> tuple[list[Hashable], pd.DataFrame]:
    """Compares one row's explanation across models, such as those that differ in `teacher_seed`.

    Args:
        models: SBN models of the same columns.
        inputs: A table like the models'.
        row: The position of the row in `inputs`.

    Returns:
        Each model's prediction, and the table of `rank_stability`.
    """
    explanations = [explain(model, inputs, row) for model in models]
    predictions = [explanation.prediction for explanation in explanations]
    return predictions, rank_stability([explanation.feature_scores for explanation in explanations])


def rank_stability(scores: Sequence[pd.Series]) -> pd.DataFrame:
    """Sums up how the features rank in several explanations.

    Args:
        scores: Each explanation's `feature_scores`.

    Returns:
        For each feature, how often it is in the `top_3` and the `top_5`, and its `median_rank`
        where it has a rank. The steadiest features come first.

    Example:
        >>> import pandas as pd
        >>> scores = [pd.Series({"age": 0.7, "pay": 0.3}), pd.Series({"age": 1.0})]
        >>> rank_stability(scores)["top_3"].to_dict()
        {'age': 2, 'pay': 1}
    """
    import pandas as pd

    ranks = pd.DataFrame([series.rank(method="first", ascending=False) for series in scores])
    table = pd.DataFrame(
        {"top_3": (ranks <= 3).sum(), "top_5": (ranks <= 5).sum(), "median_rank": ranks.median()}
    )
    return table.sort_values(["top_3", "top_5", "median_rank"], ascending=[False, False, True])


def grow_teacher(model: TrainedModel, inputs: Inputs, targets: ArrayLike, seed: int) -> Pipeline:
    """Grows the model's teacher again, since the model keeps only its inner nodes.

    Args:
        model: An SBN model.
        inputs: The rows that it was trained on.
        targets: Their labels.
        seed: The seed that it was trained with.

    Returns:
        A scikit-learn pipeline from the user's rows to indices into `model.classes_`.
    """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    scale, classes = _design(model).scaled, model.target_encoder.encode(targets)
    forest = fit_teacher(scale(inputs), classes, None, model.config, seed)
    return make_pipeline(FunctionTransformer(scale), forest)


class _Unit(NamedTuple):
    """Where a hidden unit is found."""

    model: TrainedModel  # the one of a bag that has it
    origins: Origins  # that model's teacher
    end: int  # the index in `origins` of the node at which its branch ends


def _units(model: TrainedModel) -> list[_Unit]:
    units, first_tree = [], 0
    for bag in model.bags:
        origins = Origins(**bag.variables["origins"])
        origins = origins._replace(tree=origins.tree + first_tree)
        units += [_Unit(bag, origins, end) for end in np.flatnonzero(origins.is_branch).tolist()]
        first_tree = origins.tree.max() + 1
    return units


def _describe(design: DesignMatrix, number: int, unit: _Unit) -> Branch:
    model, origins, end = unit
    names = model.feature_names

    def condition(node: int, is_right: bool) -> str:
        column, threshold = origins.feature[node], origins.threshold[node]
        if column >= model.encoder.layout.n_numeric:  # one category
            return design.names[column] if is_right else f"not {design.names[column]}"
        if not model.variables["thresholds_in_units"]:
            threshold = design.in_units_of(column, threshold)
        return f"{names[column]} {'>' if is_right else '≤'} {threshold:.4g}"

    path = [end]
    while origins.parent[path[0]] >= 0:
        path.insert(0, origins.parent[path[0]])
    conditions = [condition(origins.parent[node], origins.is_right[node]) for node in path[1:]]
    features = [names[design.sources[origins.feature[node]]] for node in path]
    return Branch(
        number=number,
        tree=int(origins.tree[end]),
        node=int(origins.node[end]),
        conditions=tuple(conditions),
        split=condition(end, is_right=False),
        features=tuple(dict.fromkeys(features)),
    )


def _scale_of(model: TrainedModel, norm: str) -> np.ndarray | int:
    """Returns the learned scale of a norm, or 1 for a variant whose norm has none."""
    return model.variables["params"].get(norm, {}).get("scale", 1)


def _shares_by_column(model: TrainedModel, values: np.ndarray) -> pd.Series:
    """Adds up each categorical column's one-hot parts, and scales the values to sum to one."""
    totals = np.bincount(_design(model).sources, values)
    return model.by_column(totals / (totals.sum() or 1))


def _design(model: TrainedModel) -> DesignMatrix:
    from tabtree.data.encoding.design_matrix import DesignMatrix

    model.require("sbn", takes_bags=True)
    return DesignMatrix.of(model.encoder)


def _bound_networks(model: TrainedModel) -> list[SBN]:
    """Returns the network of each model of a bag, bound to its variables."""
    model.require("sbn", takes_bags=True)
    return [
        BranchLoss.of_fitted(bag.fitted).network.bind(network_variables(bag.variables))
        for bag in model.bags
    ]
