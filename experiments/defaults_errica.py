"""The default TREE-G estimator on the fixed folds of Errica et al. (2020), and on molHIV."""

from tabtree.experiments._defaults import TREEG
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

# Each set's catalogue name, and its best accuracy in the README of diningphil/gnn-comparison.
SETS = {
    "D&D": ("DD", 0.784),
    "NCI1": ("NCI1", 0.800),
    "PROTEINS": ("PROTEINS", 0.758),
    "IMDB-B": ("IMDB-BINARY", 0.727),
    "IMDB-M": ("IMDB-MULTI", 0.491),
}
FINGERPRINTS = {"Fingerprints and a forest": {"molHIV": 0.806}}  # from OGB's leaderboard
NOTES = [
    "The best published figure is the best of up to ten searched methods on each set: GIN on NCI1, "
    "CGMM on IMDB-B, and elsewhere a baseline that ignores the edges. Ours is one setting for all.",
    "Each fold stops early on its validation rows. On molHIV that is by log loss, as the "
    "estimator does.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        cell = Cell("Red isolated vertex", "TreeGClassifier", config("treeg/tiny") | TREEG)
        return Experiment([Table("Accuracy", [cell])], notes=["Generated graphs, and one split."])
    folds = grid({"data.split": range(10)})
    cells = [
        Cell(row, "TreeGClassifier", TREEG | {"data.name": f"errica/{name}"}, folds)
        for row, (name, _) in SETS.items()
        if budget == "paper" or row not in ("D&D", "NCI1")
    ]
    best = {"Best published": {row: score for row, (_, score) in SETS.items()}}
    molhiv = Cell("molHIV", "TreeGClassifier", TREEG | {"data.name": "ogb/molhiv"}, metric="auc")
    tables = [
        Table("Accuracy", cells, mean=True, figure=False, quoted=best),
        Table("AUC", [molhiv], figure=False, quoted=FINGERPRINTS),
    ]
    if budget == "cpu":
        return Experiment(tables[:1], ["D&D, NCI1 and molHIV are left out."], NOTES)
    return Experiment(tables, notes=NOTES)
