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

    from tabtree.core.trained_model import TrainedModel
    from tabtree.data.encoding.design_matrix import DesignMatrix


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
    contributions: pd.DataFrame  # [branches, classes]; each column sums to its class's (mean) logit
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
    design, units = _design(model), _units(model)
    if number not in range(len(units)):
        raise InputError(f"The model has {len(units)} branches, so there is no branch {number}.")
    return _branch(design, number, *units[number])


def all_branches(model: TrainedModel) -> list[Branch]:
    design = _design(model)
    return [_branch(design, number, *unit) for number, unit in enumerate(_units(model))]


def _units(model: TrainedModel) -> list[tuple[TrainedModel, Origins, int]]:
    """Each branch's model, teacher and place there. Trees are counted through a whole bag."""
    units: list[tuple[TrainedModel, Origins, int]] = []
    first_tree = 0
    for bag in model.bags:
        origins = Origins(**bag.variables["origins"])
        origins = origins._replace(tree=origins.tree + first_tree)
        units += [(bag, origins, unit) for unit in np.flatnonzero(origins.is_branch).tolist()]
        first_tree = origins.tree.max() + 1
    return units


def _branch(
    design: DesignMatrix, number: int, model: TrainedModel, origins: Origins, unit: int
) -> Branch:
    names = model.feature_names

    def test(place: int, is_right: bool) -> str:
        column, threshold = origins.feature[place], origins.threshold[place]
        name = design.names[column]
        if column >= model.encoder.layout.n_numeric:  # one category
            return name if is_right else f"not {name}"
        if not model.variables["thresholds_in_units"]:
            threshold = design.in_units_of(column, threshold)
        return f"{names[column]} {'>' if is_right else '≤'} {threshold:.4g}"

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

    from tabtree.data.dataset import count_rows, take_rows

    networks, inputs = _bound_networks(model), model.as_rows(inputs)
    if not 0 <= row < count_rows(inputs):
        raise InputError(f"There are {count_rows(inputs)} rows, so there is no row {row}.")
    encoded = model.encoder.encode(take_rows(inputs, slice(row, row + 1)))
    features = dense_features(encoded, model.encoder.layout)
    added, read = [], []
    for network in networks:
        w1, w2 = map(np.asarray, network.matrices())
        added.append(np.asarray(network.embed(features), np.float64).T * w2.T / len(networks))
        read.append(np.abs(w1 * np.asarray(network.input_norm(features, False, None))))

    contributions, (probabilities,) = np.vstack(added), model.predict_encoded(encoded)
    predicted = probabilities.argmax()
    support = contributions[:, predicted]
    top = [int(unit) for unit in np.argsort(-support)[:n_branches] if support[unit] > 0]
    scores = _by_column(model, support[top] @ np.vstack(read)[top])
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
    if kind not in ("structure", "weights"):
        raise unknown("kind of importance", kind, ("structure", "weights"))
    totals = np.zeros(model.encoder.layout.n_dense)
    for bag, network in zip(model.bags, _bound_networks(model), strict=True):
        if kind == "structure":
            np.add.at(totals, bag.variables["structure"]["w1_cells"] % len(totals), 1)
            continue
        scale = bag.variables["params"].get("input_norm", {}).get("scale", 1)
        reads = np.abs(np.asarray(network.matrices()[0]) * scale)
        totals += branch_pull(bag) / np.maximum(reads.sum(axis=1), 1e-30) @ reads
    return _by_column(model, totals)


def branch_pull(model: TrainedModel) -> np.ndarray:
    """How far each branch moves the logits."""
    pulls = []
    for bag, network in zip(model.bags, _bound_networks(model), strict=True):
        # After its norm a branch varies by |scale|. What it adds to all classes alike is no pull.
        scale = bag.variables["params"].get("output_norm", {}).get("scale", 1)
        pulls.append(np.abs(scale) * np.asarray(network.matrices()[1]).std(axis=0))
    return np.concatenate(pulls)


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
    totals = np.bincount(_design(model).sources, values)
    return model.by_column(totals / (totals.sum() or 1))


def _design(model: TrainedModel) -> DesignMatrix:
    from tabtree.data.encoding.design_matrix import DesignMatrix

    model.require("sbn", takes_bags=True)
    return DesignMatrix.of(model.encoder)


def _bound_networks(model: TrainedModel) -> list[Any]:
    model.require("sbn", takes_bags=True)
    each = (bag.fitted for bag in model.bags)
    return [BranchLoss.of_fitted(own).network.bind(network_variables(own)) for own in each]
