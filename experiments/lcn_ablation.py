"""What annealing, DropConnect and depth do for an LCN on HIV (Lee and Jaakkola, 2020)."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tabtree.experiments._tao import SPARSE_TAO
from tabtree.runs.experiment import Budget, Cell, Experiment, Section, Table, config, grid

DEPTHS = {"quick": (2, 7), "cpu": (2, 4, 7, 12), "paper": range(2, 13)}
RATES = {"quick": (0.0, 0.75), "cpu": (0.0, 0.25, 0.5, 0.75), "paper": (0.0, 0.25, 0.5, 0.75)}
TREES = {"CART": "cart", "HHCART": "hhcart", "TAO": "tao"}
N_SEEDS = {"quick": 2, "cpu": 2, "paper": 10}
CHANGES = "AUC, with one change from depth 7 and DropConnect 0.75"
DEPARTURES = {
    "quick": ["The data is scikit-learn's breast cancer set. Two seeds, depths and rates."],
    "cpu": [
        "Two seeds, not ten, and one for the other trees. Four depths, not eleven.",
        "The scaffold split is computed here. The `paper` budget has the authors' own.",
    ],
    "paper": ["The curves by depth keep DropConnect at 0.75, and do not search it."],
}


def get_experiment(budget: Budget) -> Experiment:
    base = config("lcn/hiv")
    if budget == "quick":
        base["data.name"] = "sklearn/breast_cancer"
    if budget == "paper":
        base["data.name"] = "lcn_splits/hiv"
    seeds = grid({"seed": range(N_SEEDS[budget])})
    variants: dict[str, dict[str, Any]] = {
        "Annealed, from softplus to ReLU": {},
        "ReLU from the start": {"model.anneal": False},
        **{f"DropConnect {rate}": {"model.dropconnect": rate} for rate in RATES[budget]},
    }
    cells = [
        Cell(row, column, base | changes, seeds, metric=metric)
        for row, changes in variants.items()
        for column, metric in (("Test", "auc"), ("Training", "train_auc"))
    ]

    def by_depth(title: str, metric: str) -> Table:
        depth_cells = []
        for depth in DEPTHS[budget]:
            depth_cells.append(
                Cell(str(depth), "LCN", base | {"model.depth": depth}, seeds, metric=metric)
            )
            for column, name in TREES.items():
                tree = {
                    "model_name": name,
                    "data.name": base["data.name"],
                    "model.max_depth": depth,
                }
                tree |= SPARSE_TAO if name == "tao" else {}
                repeats = seeds if budget == "paper" else seeds[:1]
                depth_cells.append(Cell(str(depth), column, tree, repeats, metric=metric))
        return Table(title, depth_cells, figure=False, methods=None)

    return Experiment(
        [
            Table(CHANGES, cells, figure=False, methods=None),
            by_depth("Test AUC by depth", "auc"),
            by_depth("Training AUC by depth", "train_auc"),
        ],
        departures=DEPARTURES[budget],
        notes=["The paper gives curves and no figures. TAO has sparse nodes and balanced classes."],
        sections=curves,
    )


def curves(runs: pd.DataFrame) -> Iterator[Section]:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for row, row_runs in runs[runs["column"] == "Test"].groupby("row", sort=False):
        axes = panels[int(row.startswith("DropConnect"))]
        epochs = pd.concat(map(pd.DataFrame, row_runs["history"]))
        axes.plot(epochs.groupby("epoch")["validation_auc"].mean(), label=row)
        axes.set_xlabel("epoch")
        axes.legend(fontsize=8)
    panels[0].set_ylabel("validation AUC")
    yield Section("Learning curves", "The mean over seeds.", figure)

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    tables = runs[runs["table"] != CHANGES].groupby("table", sort=False)
    for axes, (title, table_runs) in zip(figure.subplots(1, 2, sharey=True), tables, strict=True):
        means = (
            table_runs.pivot_table("score", "row", "column", sort=False).rename(int).sort_index()
        )
        axes.plot(means, marker="o", ms=4, label=means.columns)
        axes.set(xlabel="depth", title=title.removesuffix(" by depth"), xticks=means.index)
    axes.legend(fontsize=8)
    yield Section("Depth curves", "The mean over seeds.", figure)
