"""TREE-G beyond the paper: forests on the citation graphs, and the estimators on the TU sets."""

from collections.abc import Iterator
from typing import Any

from tabtree.experiments._defaults import TREEG
from tabtree.experiments.treeg_graphs import TU_SETS
from tabtree.experiments.treeg_graphs import get_experiment as on_graphs
from tabtree.experiments.treeg_vertices import get_experiment as on_vertices
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

CITATION_SETS = ("Cora", "Citeseer", "Pubmed")
FOREST = config("treeg/cora_forest")

FOREST_CHANGES: dict[str, dict[str, Any]] = {
    "The forest": {},
    "Plain walks": {"model.normalise": False},
    "Walks of 0 to 2": {"model.min_walk_length": 0, "model.max_walk_length": 2},
    "Bagged, 100 trees": {"model.ensemble": "bagged", "model.n_rounds": 100},
    "Boosted, 50 rounds": {"model.ensemble": "boosting", "model.n_rounds": 50},
}
# Split k validates on fold k + 1.
DEVELOPMENT = {"Mutagenicity": (5,), "NCI1": (5,), "IMDB-B": (5, 6, 7, 8)}
# Early stopping is off here, since it would choose on the rows that are scored.
ESTIMATOR_CHANGES: dict[str, dict[str, Any]] = {
    "The defaults, for 100 rounds": {},
    "50 rounds, leaves of 10": {"model.n_rounds": 50, "model.min_leaf_size": 10},
    "No edge labels": {"model.edge_inputs": ()},
    "Normalised walks": {"model.normalise": True},
}
NOTES = [
    "The folds, GCN and GIN are those of `treeg_vertices` and `treeg_graphs`, which also have the "
    "paper's TREE-G. Their departures hold here too. The networks' settings are not searched.",
    "The estimator's settings were chosen on the validation rows of the last table, which are test "
    "rows of other folds of those three sets.",
    "The forest is `treeg/cora_forest`. One setting serves all three sets, chosen on their "
    "validation vertices. Its deviation is over seeds.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        data = {"data.name": "synthetic/communities"}
        small = FOREST | data | {"model.n_rounds": 20, "model.feature_share": 1.0}
        cells = [Cell("Communities", "Forest", small)]
        return Experiment([Table("Accuracy", cells)], notes=["A generated graph, and few trees."])
    tables = [
        Table("Accuracy on vertices", list(citation_cells(budget))),
        Table("Accuracy on graphs", list(tu_cells(budget)), mean=True),
        Table(
            "Validation accuracy on vertices, by change",
            forest_ablation(),
            figure=False,
            methods="rows",
        ),
        Table(
            "Validation accuracy on graphs, by change", tu_ablation(), figure=False, methods="rows"
        ),
    ]
    return Experiment(tables, notes=NOTES)


def cells_of(experiment: Experiment, row: str) -> dict[str, Cell]:
    """Returns one row of a paper's first table, by column."""
    return {cell.column: cell for cell in experiment.tables[0].cells if cell.row == row}


def forest_on(row: str) -> dict[str, Any]:
    return FOREST | {"data.name": f"planetoid/{row.lower()}"}


def citation_cells(budget: Budget) -> Iterator[Cell]:
    papers = on_vertices(budget)
    seeds = grid({"seed": range(10 if budget == "paper" else 3)})
    for row in CITATION_SETS:
        by_method = cells_of(papers, row)
        yield Cell(row, "TREE-G forest", forest_on(row), seeds)
        yield from (by_method["GCN"], by_method["GIN"])


def tu_cells(budget: Budget) -> Iterator[Cell]:
    papers = on_graphs(budget)
    for row in TU_SETS:
        by_method = cells_of(papers, row)
        plain = by_method["TREE-G"]
        yield Cell(row, "TreeGClassifier", {**plain.settings, **TREEG}, plain.repeats)
        yield from (by_method["GCN"], by_method["GIN"])


def forest_ablation() -> list[Cell]:
    return [
        Cell(name, row, forest_on(row) | change, metric="validation_accuracy")
        for row in CITATION_SETS
        for name, change in FOREST_CHANGES.items()
    ]


def tu_ablation() -> list[Cell]:
    cells = []
    for row, splits in DEVELOPMENT.items():
        settings = config(f"treeg/{TU_SETS[row][0]}") | TREEG
        settings["model.patience"] = None
        repeats = grid({"data.split": splits})
        cells += [
            Cell(name, row, settings | change, repeats, metric="validation_accuracy")
            for name, change in ESTIMATOR_CHANGES.items()
            if row == "Mutagenicity" or "model.edge_inputs" not in change  # the others have none
        ]
    return cells
