"""What each part of Grove adds, on six small sets of TabArena and one with many categories."""

from typing import Any

from tabtree.experiments._defaults import A_TENTH, GROVE, QUICK
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, grid

SETS = (
    "airfoil_self_noise",
    "Amazon_employee_access",
    "anneal",
    "Fitness_Club",
    "healthcare_insurance_expenses",
    "maternal_health_risk",
    "qsar-biodeg",
)
CHANGES: dict[str, dict[str, Any]] = {
    "Grove": {},
    "No oblique condition": {"model.oblique": False},
    "No column expansion": {"model.expand_columns": False},
    "No pairs of categories": {"model.category_pairs": 0},
    "A constant learning rate": {"model.schedule": "constant"},
    "No gentle start": {"model.gentle": False},
    "Columns at random": {"model.column_choice": "random"},
    "DOFEN's Δ2": {"model.weight_layers": 2},
    "No weight averaging": {"model.average_epochs": 0},
    "One model, no bag": {"model.n_bags": 1, "data.max_validation_rows": None, **A_TENTH},
}
NOTES = [
    "The loss is the log loss of classes, or the squared error of a standardised target. Each row "
    "changes one thing. Column expansion changes only tables with categories or missing values, "
    "and pairs only those with many categories.",
    "Grove's parts were chosen inside the training rows of TabArena's sets, these among them.",
]


def get_experiment(budget: Budget) -> Experiment:
    sets: dict[str, dict[str, Any]] = {name: {"data.name": f"tabarena/{name}"} for name in SETS}
    if budget == "quick":
        sets = {"wine": QUICK}
    splits = grid({"data.split": range(9 if budget == "paper" else 1)})
    cells = [
        Cell(row, column, GROVE | data | change, splits, metric="loss")
        for row, change in CHANGES.items()
        for column, data in sets.items()
    ]
    return Experiment([Table("Test loss", cells, methods="rows")], notes=NOTES)
