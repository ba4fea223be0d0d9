"""Explaining an SBN through its branches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tabtree.errors import InputError, unknown
from tabtree.layers.features import dense_features
from tabtree.models.sbn.branches import Origins
from tabtree.models.sbn.fit import BranchLoss, network_variables
from tabtree.models.sbn.teacher import fit_teacher

if TYPE_CHECKING:
    import pandas as pd

    from tabtree.data.encoding.design_matrix import DesignMatrix
    from tabtree.models.trained import TrainedModel


@dataclass(frozen=True)
class Branch:
    """A hidden unit, and where in the teacher it came from. The network tests no threshold."""

    number: int
    tree: int
    node: int
    conditions: tuple[str, ...]  # from the root down to the node
    split: str  # the node's own test
    features: tuple[str, ...]  # all that the unit reads

    def __str__(self) -> str:
        where = " and ".join(self.conditions) or "the root"
        return (
            f"Branch {self.number} reads {', '.join(self.features)}.\n"
            f"  Origin: tree {self.tree}, node {self.node}, at {where}; it split on {self.split}."
        )


@dataclass(frozen=True, eq=False)
class BranchExplanation:
    """Of one row."""

    prediction: Any
    probability: float
    contributions: pd.DataFrame  # [branches, classes]; each column sums to its class's logit
    branches: tuple[Branch, ...]  # those that add most to the predicted class
    feature_scores: pd.Series  # of the columns that these branches read, summing to one

    def __str__(self) -> str:
        lines = [f"Predicted {self.prediction}, with probability {self.probability:.3f}."]
        for chosen in self.branches:
            added = self.contributions.loc[chosen.number].sort_values(ascending=False).head(5)
            lines += [
                str(chosen),
                "  Adds: " + ", ".join(f"{v:+.3g} to {c}" for c, v in added.items()),
            ]
        scores = ", ".join(f"{name} {score:.2f}" for name, score in self.feature_scores.items())
        return "\n".join([*lines, f"Feature scores: {scores or 'none'}."])

    def draw(self) -> Any:
        """A matplotlib figure."""
        from tabtree.models.sbn.drawing import draw_explanation

        title = f"Predicted {self.prediction}, with probability {self.probability:.3f}"
        read = {branch.number: branch.features for branch in self.branches}
        return draw_explanation(title, read, self.contributions, self.feature_scores)


def branch(model: TrainedModel, number: int) -> Branch:
    design, origins = _design(model), Origins(**model.variables["origins"])
    units = np.flatnonzero(origins.is_branch)
    if number not in range(len(units)):
        raise InputError(f"The model has {len(units)} branches, so there is no branch {number}.")
    return _branch(model, design, origins, number, units[number])


def all_branches(model: TrainedModel) -> list[Branch]:
    design, origins = _design(model), Origins(**model.variables["origins"])
    units = np.flatnonzero(origins.is_branch).tolist()
    return [_branch(model, design, origins, number, unit) for number, unit in enumerate(units)]


def _branch(
    model: TrainedModel, design: DesignMatrix, origins: Origins, number: int, unit: int
) -> Branch:
    names, spreads = model.feature_names, design.spreads

    def test(place: int, is_right: bool) -> str:
        column, threshold = origins.feature[place], origins.threshold[place]
        name = design.names[column]
        if column >= model.encoder.layout.n_numeric:  # one category
            return name if is_right else f"not {name}"
        if not model.variables["thresholds_in_units"]:
            threshold = threshold * spreads[column] + design.centres[column]
        elif name.startswith("normal_score("):
            name = names[column]
        return f"{name} {'>' if is_right else '≤'} {threshold:.4g}"

    path = [unit]
    while origins.parent[path[0]] >= 0:
        path.insert(0, origins.parent[path[0]])
    conditions = tuple(test(origins.parent[place], origins.is_right[place]) for place in path[1:])
    features = dict.fromkeys(names[design.sources[origins.feature[p]]] for p in path)
    own = path[-1]
    return Branch(
        number,
        int(origins.tree[own]),
        int(origins.node[own]),
        conditions,
        test(own, False),
        tuple(features),
    )


def explain(
    model: TrainedModel, inputs: Any, row: int = 0, n_branches: int = 3
) -> BranchExplanation:
    """The paper's local explanation.

    A branch contributes its final activation times r₂·W2. Feature i scores the sum, over the top
    branches, of contribution × |r₁·W1[branch, i] × z_i|, where z is the row after the first norm.
    """
    import pandas as pd
    from scipy.special import softmax

    from tabtree.data.dataset import count_rows, take_rows

    network = _bound_network(model)
    if not 0 <= row < count_rows(inputs):
        raise InputError(f"There are {count_rows(inputs)} rows, so there is no row {row}.")
    encoded = model.encoder.encode(take_rows(inputs, slice(row, row + 1)))
    features = dense_features(encoded, model.encoder.layout)
    (normalised,), (hidden,) = (
        np.asarray(network.input_norm(features, False, None)),
        np.asarray(network.embed(features)),
    )
    w1, w2 = map(np.asarray, network.matrices())

    contributions = hidden[:, None].astype(np.float64) * w2.T
    probabilities = softmax(np.asarray(network(features)[0], np.float64))
    predicted = probabilities.argmax()
    support = contributions[:, predicted]
    top = [int(unit) for unit in np.argsort(-support)[:n_branches] if support[unit] > 0]
    scores = _by_column(model, support[top] @ np.abs(w1[top] * normalised))
    return BranchExplanation(
        model.classes_[predicted],
        float(probabilities[predicted]),
        pd.DataFrame(contributions, columns=model.classes_).rename_axis("branch"),
        tuple(branch(model, unit) for unit in top),
        scores[scores > 0].sort_values(ascending=False),
    )


def feature_importance(
    model: TrainedModel, kind: Literal["structure", "weights"] = "structure"
) -> pd.Series:
    """Each column's share, summing to one.

    "structure" is the paper's: the share of W1's non-zeros, which training does not change.
    "weights" splits each branch's pull on the logits among its features, by their trained weights.
    """
    network, n_dense = _bound_network(model), model.encoder.layout.n_dense
    if kind == "structure":
        cells = model.variables["structure"]["w1_cells"]
        return _by_column(model, np.bincount(cells % n_dense, minlength=n_dense))
    if kind != "weights":
        raise unknown("kind of importance", kind, ("structure", "weights"))
    scale = model.variables["params"].get("input_norm", {}).get("scale", 1)
    reads = np.abs(np.asarray(network.matrices()[0]) * scale)
    return _by_column(model, branch_pull(model) / np.maximum(reads.sum(axis=1), 1e-30) @ reads)


def branch_pull(model: TrainedModel) -> np.ndarray:
    """How far each branch moves the logits."""
    w2 = np.asarray(_bound_network(model).matrices()[1])
    # After its norm a branch varies by |scale|. What it adds to all classes alike has no effect.
    return np.abs(model.variables["params"].get("output_norm", {}).get("scale", 1)) * w2.std(axis=0)


def stability(
    models: Sequence[TrainedModel], inputs: Any, row: int = 0
) -> tuple[list, pd.DataFrame]:
    """One row under models that differ in `teacher_seed`: the predictions, and feature ranks.

    Per feature: how often it is in the top 3 and the top 5, and its median rank where it has one.
    """
    found = [explain(model, inputs, row) for model in models]
    return [one.prediction for one in found], rank_stability([one.feature_scores for one in found])


def rank_stability(scores: Sequence[pd.Series]) -> pd.DataFrame:
    """The table of `stability`, from explanations' `feature_scores`."""
    import pandas as pd

    ranks = pd.DataFrame([one.rank(method="first", ascending=False) for one in scores])
    table = pd.DataFrame(
        {"top_3": (ranks <= 3).sum(), "top_5": (ranks <= 5).sum(), "median_rank": ranks.median()}
    )
    return table.sort_values(["top_3", "top_5", "median_rank"], ascending=[False, False, True])


def grow_teacher(model: TrainedModel, inputs: Any, targets: Any, seed: int) -> Any:
    """The model's teacher, which its file keeps only in part, from its training rows and seed.

    It is a scikit-learn pipeline from the user's rows to places in `model.classes_`.
    """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    scaled, classes = _design(model).scaled, model.target_encoder.encode(targets)
    forest = fit_teacher(scaled(inputs), classes, None, model.config, seed)
    return make_pipeline(FunctionTransformer(scaled), forest)


def _by_column(model: TrainedModel, values: np.ndarray) -> pd.Series:
    """Adds up a categorical column's one-hot parts, and scales the whole to one."""
    import pandas as pd

    totals = np.bincount(_design(model).sources, values)
    return pd.Series(totals / (totals.sum() or 1), index=model.feature_names)


def _design(model: TrainedModel) -> DesignMatrix:
    from tabtree.data.encoding.design_matrix import DesignMatrix

    model.require("sbn")
    return DesignMatrix.of(model.encoder)


def _bound_network(model: TrainedModel) -> Any:
    model.require("sbn")
    return BranchLoss.of_fitted(model.fitted).network.bind(network_variables(model.fitted))
