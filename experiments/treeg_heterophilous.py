"""TREE-G on two graphs whose vertices have tabular features (Platonov et al., 2023)."""

from tabtree.experiments._defaults import TREEG
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, grid

PUBLISHED = {  # mean AUCs over the ten official splits
    "GCN": {"minesweeper": 0.8975, "tolokers": 0.8364},
    "GraphSAGE": {"minesweeper": 0.9351, "tolokers": 0.8243},
    "GAT-sep": {"minesweeper": 0.9391, "tolokers": 0.8378},
}
METHODS = {
    "TREE-G": TREEG,
    "With extremes": TREEG | {"model.neighbour_extremes": True},
    "LightGBM on neighbours": {
        "model_name": "neighbour_lightgbm",
        "model.n_rounds": 2000,
        "model.learning_rate": 0.03,
        "model.patience": 100,
    },
}
NOTES = [
    "The networks' figures are those that Platonov et al. publish for the same ten splits. All the "
    "other methods train on a split's training vertices, and stop early on its validation "
    "vertices. None has a search.",
    "TREE-G has the defaults of `TreeGVertexClassifier`, and so at most 100 rounds. "
    '"With extremes" adds `neighbour_extremes`.',
    "LightGBM gets each vertex's degree and features, and their means, minima and maxima over one "
    "and two hops. It has up to 2,000 rounds at a learning rate of 0.03.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        short = {"data.name": "synthetic/communities", "model.n_rounds": 5}
        cells = [Cell("Communities", name, method | short) for name, method in METHODS.items()]
        return Experiment([Table("Accuracy", cells)], notes=["A generated graph, and few trees."])
    splits = grid({"data.split": range(10)})
    cells = [
        Cell(row, name, method | {"data.name": f"heterophilous/{row}"}, splits, metric="auc")
        for row in ("minesweeper", "tolokers")
        for name, method in METHODS.items()
    ]
    table = Table("AUC", cells, quoted=PUBLISHED, figure=False, methods=None)
    return Experiment([table], notes=NOTES)
