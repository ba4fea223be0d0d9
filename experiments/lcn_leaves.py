"""How an LCN does in leaves that training never reached (Lee and Jaakkola, 2020, Table 3)."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.metrics import roc_auc_score

from tabtree.models import lcn
from tabtree.runs.experiment import Budget, Cell, Experiment, Run, Table, config, grid

DEPTHS = range(8, 13)
COUNTS = {
    "Reached by training rows": (72, 58, 85, 103, 86),
    "Reached by test rows": (32, 31, 48, 49, 40),
    "Reached by test rows only": (5, 2, 11, 8, 11),
}
SCORES = {
    "Share of rows in unseen leaves": (0.040, 0.013, 0.072, 0.059, 0.079),
    "AUC in seen leaves": (0.8505, 0.8184, 0.8270, 0.8429, 0.8390),
    "AUC in unseen leaves": (0.8596, 0.9145, 0.8303, 0.7732, 0.8894),
}


def leaves(run: Run) -> dict[str, float | None]:
    parts = run.train.inputs, run.test.inputs
    stack = scipy.sparse.vstack if scipy.sparse.issparse(parts[0]) else pd.concat
    tree = lcn.to_tree(run.model, stack(parts))
    seen, reached = map(tree.apply, parts)
    is_new = ~np.isin(reached, seen)
    probabilities, truth = run.model.predict_proba(parts[1])[:, 1], run.test.targets
    counts = (len(np.unique(numbers)) for numbers in (seen, reached, reached[is_new]))
    scores = (
        is_new.mean(),
        auc_of(~is_new, probabilities, truth),
        auc_of(is_new, probabilities, truth),
    )
    values = dict(zip([*COUNTS, *SCORES], map(float, (*counts, *scores)), strict=True))
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def auc_of(is_chosen: np.ndarray, probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Returns the mean over the chosen rows, each ranked against all rows of the other class."""
    pairs = (
        (truth != truth[row]) | (np.arange(len(truth)) == row) for row in np.flatnonzero(is_chosen)
    )
    each = [roc_auc_score(truth[rows], probabilities[rows]) for rows in pairs]
    return float(np.mean(each)) if each else math.nan


def get_experiment(budget: Budget) -> Experiment:
    base, is_quick = config("lcn/bace"), budget == "quick"
    if is_quick:
        base["data.name"] = "sklearn/breast_cancer"
    seeds = grid({"seed": range({"quick": 1, "cpu": 3, "paper": 10}[budget])})

    def table(title: str, rows: Mapping[str, tuple[float, ...]], digits: int) -> Table:
        cells = [
            Cell(
                row,
                f"Depth {depth}",
                base | {"model.depth": depth},
                seeds,
                metric=row,
                published=None if is_quick else published,
                measure=leaves,
            )
            for row, figures in rows.items()
            for depth, published in list(zip(DEPTHS, figures, strict=True))[
                : 1 if is_quick else None
            ]
        ]
        return Table(title, cells, digits=digits, methods=None)

    return Experiment(
        [table("Leaves", COUNTS, 0), table("Test rows", SCORES, 3)],
        [
            "The data is scikit-learn's breast cancer set."
            if is_quick
            else "The paper has one seed."
        ],
    )
