"""TREE-G and its ablations against baselines, on whole graphs (Bechler-Speicher et al., 2024)."""

from typing import Any

from tabtree.experiments._treeg import (
    COMMON_DEPARTURES,
    COMMON_NOTES,
    NETWORKS,
    Method,
    kernel_methods,
    network_methods,
    row_of_cells,
    subset,
    tree_methods,
)
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

TU_SETS = {  # the config, and the published accuracy
    "MUTAG": ("mutag", 0.911),
    "PROTEINS": ("proteins", 0.756),
    "D&D": ("dd", 0.762),
    "NCI1": ("nci1", 0.759),
    "PTC": ("ptc", 0.591),
    "ENZYMES": ("enzymes", 0.596),
    "Mutagenicity": ("mutagenicity", 0.830),
    "IMDB-B": ("imdb_binary", 0.730),
    "IMDB-M": ("imdb_multi", 0.564),
}
MOLHIV = {"TREE-G": 0.835, "GIN": 0.778, "GATv2": 0.819}
FOLDS = grid({"data.split": range(10)})
ON_FOLDS = [
    "A model trains on eight of the ten folds, since one is for validation.",
    "On D&D each tree draws a quarter of the features. PROTEINS has its one attribute, "
    "where the authors' code loads the version with 29.",
]
DEPARTURES = {
    "quick": ["The graphs are generated. One split, no search, and short training."],
    "cpu": [
        "Each fold chooses d and a, and the kernels' C, on its validation fold and not by an inner "
        "cross-validation. Boosting has 50 rounds.",
        "Of the networks, only GCN and GIN run, with three layers of width 32. molHIV has only "
        "TREE-G, and Errica's folds are left to `defaults_errica`.",
    ],
    "paper": ["The inner search has three folds. The paper's count was not available to us."],
}


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        methods = all_methods(config("treeg/tiny"), budget, {"model.epochs": 20})
        cells = row_of_cells("Red isolated vertex", methods, [{}], {})
        return Experiment([Table("Accuracy", cells)], DEPARTURES[budget])

    cells, inner_folds = [], 3 if budget == "paper" else 0
    for row, (name, published) in TU_SETS.items():
        methods = all_methods(config(f"treeg/{name}"), budget)
        cells += row_of_cells(row, methods, FOLDS, {"TREE-G": published}, inner_folds=inner_folds)
    tables = [Table("Accuracy", cells, mean=True), Table("AUC", on_molhiv(budget), figure=False)]
    if budget == "paper":
        tables.append(Table("Accuracy on Errica's folds", on_fixed_folds(), mean=True))
    return Experiment(tables, [*DEPARTURES[budget], *ON_FOLDS, *COMMON_DEPARTURES], COMMON_NOTES)


def all_methods(
    trees: dict[str, Any], budget: Budget, network_changes: dict[str, Any] | None = None
) -> dict[str, Method]:
    names = NETWORKS | {"XGraphBoost": "xgraphboost"}
    names = names if budget == "paper" else subset(names, ("GCN", "GIN"))
    settings = {"model.n_layers": 3, "model.schedule": "cosine", **(network_changes or {})}
    networks = network_methods(names, settings, budget)
    return tree_methods(trees, budget) | networks | kernel_methods(budget)


def on_molhiv(budget: Budget) -> list[Cell]:
    trees = config("treeg/molhiv")
    if budget == "cpu":
        return row_of_cells("molHIV", tree_methods(trees, budget), [{}], MOLHIV, metric="auc")
    methods = all_methods(trees, budget, {"model.batch_size": 256, "model.monitor": "auc"})
    return row_of_cells("molHIV", methods, grid({"seed": range(10)}), MOLHIV, metric="auc")


def on_fixed_folds() -> list[Cell]:
    """Errica et al. (2020) give each fold its validation rows, so no inner folds are cut."""
    cells = []
    for row in ("D&D", "NCI1", "PROTEINS", "IMDB-B", "IMDB-M"):
        trees = config(f"treeg/{TU_SETS[row][0]}")
        trees["data.name"] = trees["data.name"].replace("tu/", "errica/")
        cells += row_of_cells(row, all_methods(trees, "paper"), FOLDS, {})
    return cells
