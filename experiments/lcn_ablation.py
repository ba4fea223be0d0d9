"""What annealing, DropConnect and depth do for an LCN on HIV (Lee and Jaakkola, 2020)."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tabtree.runs.experiment import Budget, Cell, Experiment, Section, Table, config, grid

DEPTHS = {"quick": (2, 7), "cpu": (2, 4, 7, 12), "paper": range(2, 13)}
RATES = {"quick": (0.0, 0.75), "cpu": (0.0, 0.25, 0.5, 0.75), "paper": (0.0, 0.25, 0.5, 0.75)}
N_SEEDS = {"quick": 2, "cpu": 2, "paper": 10}
DEPARTURES = {
    "quick": ["The data is scikit-learn's breast cancer set. Two seeds, depths and rates."],
    "cpu": ["Two seeds, not ten, and four depths, not eleven."],
    "paper": [],
}


def get_experiment(budget: Budget) -> Experiment:
    base = config("lcn/hiv")
    if budget == "quick":
        base["data.name"] = "sklearn/breast_cancer"
    seeds = grid({"seed": range(N_SEEDS[budget])})
    variants: dict[str, dict[str, Any]] = {
        "Annealed, from softplus to ReLU": {},
        "ReLU from the start": {"model.anneal": False},
        **{f"DropConnect {rate}": {"model.dropconnect": rate} for rate in RATES[budget]},
        **{f"Depth {depth}": {"model.depth": depth} for depth in DEPTHS[budget]},
    }
    cells = [
        Cell(row, column, base | changes, seeds, metric=metric)
        for row, changes in variants.items()
        for column, metric in (("Test", "auc"), ("Training", "train_auc"))
    ]
    return Experiment(
        [Table("AUC, with one change from depth 7 and DropConnect 0.75", cells, figure=False)],
        departures=[
            *DEPARTURES[budget],
            "The scaffold split is computed here, so it may differ from the authors'.",
        ],
        notes=["The paper gives curves and no figures."],
        sections=curves,
    )


def curves(runs: pd.DataFrame) -> Iterator[Section]:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for row, own in runs[runs["column"] == "Test"].groupby("row", sort=False):
        axes = panels[1 if row.startswith("DropConnect") else 2 if row.startswith("Depth") else 0]
        records = [
            json.loads(line)
            for folder in own["folder"]
            for line in (folder / "metrics.jsonl").read_text("utf-8").splitlines()
        ]
        axes.plot(pd.DataFrame(records).groupby("epoch")["validation_auc"].mean(), label=row)
        axes.set_xlabel("epoch")
        axes.legend(fontsize=8)
    panels[0].set_ylabel("validation AUC")
    yield Section("Learning curves", "The mean over seeds.", figure)
