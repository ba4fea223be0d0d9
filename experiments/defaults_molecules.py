"""The default ELCN, which `tabtree fit` picks for SMILES, against a random forest of 500 trees."""

from tabtree.experiments._defaults import ELCN_OF_MOLECULES, QUICK
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, grid

FOREST = {"model_name": "random_forest", "model.n_trees": 500}
# By metric: each set, and the random splits that `cpu` runs.
SETS = {
    "auc": {"Bace": 5, "SIDER": 1, "Tox21": 1},
    "r2": {"ESOL": 3, "Lipophilicity": 1},
}
NOTES = [
    "Both read the same Morgan fingerprints, and train on the training rows alone. SIDER and Tox21 "
    "are means over their 27 and 12 labels, which one ELCN learns at once.",
    "ELCN's settings were chosen inside the training and validation rows of the first split. The "
    "other splits' test rows overlap those.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        cells = [Cell("wine", "ELCN", ELCN_OF_MOLECULES | QUICK)]
        return Experiment([Table("Accuracy", cells)], notes=["A bundled table, and no molecules."])

    def cell(row: str, column: str, settings: dict, metric: str) -> Cell:
        data = {"data.name": f"moleculenet/{row.lower()}", "data.protocol": "random"}
        splits = grid({"data.split": range(10 if budget == "paper" else SETS[metric][row])})
        return Cell(row, column, settings | data, splits, metric=metric)

    methods = {"ELCN": ELCN_OF_MOLECULES, "Random forest": FOREST}
    tables = [
        Table(
            title,
            [cell(row, *method, metric) for row in SETS[metric] for method in methods.items()],
            figure=False,
        )
        for metric, title in (("auc", "AUC"), ("r2", "R²"))
    ]
    return Experiment(tables, notes=NOTES)
