"""Shallow neural decision forests against a random forest (Kontschieder et al., 2015)."""

from typing import Any

from tabtree.experiments._dndf import ALL_TREES, STOPPING, UNTIL_NO_GAIN, one_tree_a_step
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

SETS = {"Letter": "letter", "USPS": "usps", "MNIST": "mnist_shallow"}
PUBLISHED = {
    ("Letter", "sNDF"): (2.92, 0.17),
    ("MNIST", "sNDF"): (2.80, 0.12),
    ("Letter", "Random forest"): (3.44, 0.09),
    ("MNIST", "Random forest"): (2.84, 0.06),
}
COMMON_DEPARTURES = [
    STOPPING,
    "G50c's 50 training rows leave none to validate on, so it trains for 100 epochs, of one tree a "
    "step.",
    "The paper's features per tree were not available to us. Char74k is left out: the catalogue "
    "has no source for the paper's features of it.",
]
DEPARTURES = {
    "quick": ["The data is scikit-learn's digits. A small forest, trained briefly, on two splits."],
    "cpu": ["One seed, but ten splits of G50c.", ALL_TREES, *COMMON_DEPARTURES],
    "paper": COMMON_DEPARTURES,
}
SOURCE = "The published figures are from Carreira-Perpiñán and Zharmagambetov (2020)."


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        small = {"data.name": "sklearn/digits", "data.protocol": None, "model.n_tree_features": 32}
        settings = config("dndf/usps") | small | {"model.n_trees": 10, "model.depth": 5}
        cells = row_of_cells("Digits", {"sNDF": settings}, grid({"data.split": range(2)}))
        return Experiment([Table("Test error in %", cells, digits=2)], DEPARTURES[budget])

    cells = row_of_cells("G50c", {"sNDF": config("dndf/g50c")}, grid({"data.split": range(10)}))
    for row, name in SETS.items():
        forests = {"sNDF": config(f"dndf/{name}") | UNTIL_NO_GAIN}
        if budget == "paper":
            forests["sNDF, one tree a step"] = one_tree_a_step(forests["sNDF"])
        cells += row_of_cells(row, forests, grid({"seed": range(10 if budget == "paper" else 1)}))
    return Experiment([Table("Test error in %", cells, digits=2)], DEPARTURES[budget], [SOURCE])


def row_of_cells(
    row: str, forests: dict[str, dict[str, Any]], repeats: list[dict[str, Any]]
) -> list[Cell]:
    """Returns the cells of some neural decision forests, and of a random forest on their rows."""
    data = {key: value for key, value in forests["sNDF"].items() if key.startswith("data.")}
    random_forest = data | {"model_name": "random_forest", "model.n_trees": 1000}
    return [
        Cell(row, column, settings, repeats, metric="error", published=PUBLISHED.get((row, column)))
        for column, settings in (forests | {"Random forest": random_forest}).items()
    ]
