"""How stable SBN's explanations are, and what it reads of MNIST (Neurocomputing, 2026)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from tabtree.models import sbn
from tabtree.runs.experiment import (
    Budget,
    Cell,
    Experiment,
    Run,
    Section,
    Table,
    config,
    grid,
    markdown_table,
)

TEST_ROW = 39
DEPARTURES = {
    "quick": ["The data is scikit-learn's breast cancer and digits. Three teachers, 20 epochs."],
    "cpu": ["MNIST, whose training takes hours, and its importance map are left out."],
    "paper": [],
}


def explained_row(run: Run) -> dict[str, Any]:
    explanation = sbn.explain(run.model, run.test.inputs, TEST_ROW)
    return {
        "prediction": str(explanation.prediction),
        "scores": explanation.feature_scores.to_dict(),
    }


def importances(run: Run) -> dict[str, Any]:
    teacher = sbn.grow_teacher(run.model, run.train.inputs, run.train.targets, run.seed)
    ours, theirs = sbn.feature_importance(run.model), teacher[-1].feature_importances_
    return {"SBN": ours.tolist(), "Its teacher": theirs.tolist()}


def get_experiment(budget: Budget) -> Experiment:
    table, n_teachers = config("sbn/vehicle"), 10
    images = table | {"data.name": "cc18/mnist_784"}
    if budget == "quick":
        table, n_teachers = table | {"data.name": "sklearn/breast_cancer", "model.epochs": 20}, 3
        images = table | {"data.name": "sklearn/digits"}
    teachers = grid({"model.teacher_seed": range(10000, 10000 + n_teachers)})
    cells = [Cell(table["data.name"], "SBN", table, teachers, measure=explained_row)]
    if budget != "cpu":
        cells.append(Cell(images["data.name"], "SBN", images, measure=importances))
    return Experiment(
        [Table("Accuracy of the explained models", cells, figure=False, methods=None)],
        departures=DEPARTURES[budget],
        notes=[
            "The paper finds that the row keeps its class, and that its ranking is only partly "
            "stable. Its counts and its correlation were not available to us.",
        ],
        sections=explanations,
    )


def explanations(runs: pd.DataFrame) -> Iterator[Section]:
    if rows := [measured for measured in runs["measured"] if "prediction" in measured]:
        yield stability(rows)
    yield from (importance_map(measured) for measured in runs["measured"] if "SBN" in measured)


def stability(rows: list[dict[str, Any]]) -> Section:
    classes = pd.Series([row["prediction"] for row in rows]).value_counts()
    votes = ", ".join(f"{count} predict {name}" for name, count in classes.items())
    ranks = sbn.rank_stability([pd.Series(row["scores"], dtype=float) for row in rows]).head(8)
    lines = [["Feature", "In the top 3", "In the top 5", "Median rank"], *ranks.itertuples()]
    text = f"Test row {TEST_ROW} under {len(rows)} teachers: {votes}."
    return Section("Stability", f"{text}\n\n{markdown_table(lines)}")


def importance_map(maps: dict[str, list[float]]) -> Section:
    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    for axes, (name, shares) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        side = round(len(shares) ** 0.5)
        figure.colorbar(axes.imshow(np.reshape(shares, (side, side)), cmap="magma"), label="share")
        axes.set(title=name, xticks=[], yticks=[])
    text = (
        "Each pixel's share of W1's non-zeros, beside the teacher's impurity importance. Their "
        f"Spearman correlation is {spearmanr(*maps.values()).statistic:.3f}."
    )
    return Section("Importance map", text, figure)
