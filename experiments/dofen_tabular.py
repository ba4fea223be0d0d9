"""DOFEN against boosted trees and an MLP, on the Tabular Benchmark (Chen et al., 2024)."""

from typing import Any

from scipy.stats import loguniform, randint, uniform

from tabtree.data.catalogue import entries
from tabtree.experiments._dofen import shortening, training_for
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, grid, random_search

GROUPS = {
    "clf_num": "Accuracy, numeric columns",
    "clf_cat": "Accuracy, mixed columns",
    "reg_num": "R², numeric columns",
    "reg_cat": "R², mixed columns",
}
EPOCHS = {"quick": 40, "cpu": 40, "paper": None}
BOOSTERS = {"CatBoost": "catboost", "XGBoost": "xgboost", "LightGBM": "lightgbm"}
MLP = {"model_name": "mlp", "model.patience": 10, "data.max_validation_rows": 2000}
# The benchmark repeats a split twice up to 6,000 test rows, three times up to 3,000, and five times
# up to 1,000. A name without a group stands for the set in every group.
REPEATS = {
    2: "Bike_Sharing_Demand credit elevators reg_num/pol",
    3: "Ailerons Brazilian_houses MagicTelescope MiamiHousing2016 bank-marketing compas-two-years "
    "cpu_act default-of-credit-card-clients eye_movements heloc clf_num/house_16H clf_num/pol "
    "sulfur topo_2_1 visualizing_soil wine_quality yprop_4_1",
    5: "Bioresponse Mercedes_Benz_Greener_Manufacturing abalone analcatdata_supreme",
}
N_DRAWS = 36  # as many as DOFEN's grid has
DEPARTURES = {
    "quick": ["The data is scikit-learn's wine and diabetes. No search.", shortening(40)],
    "cpu": [
        "One split of each set, where the paper has up to five. No search.",
        shortening(40),
    ],
    "paper": [
        f"The baselines' searches are ours, of {N_DRAWS} draws. Each split has its own search."
    ],
}
UNDERTRAINED = (
    "So short a run understates DOFEN. With the paper's training, `dofen/magic_telescope` scores "
    "0.867 on the same split, which is above all the baselines there."
)


def get_experiment(budget: Budget) -> Experiment:
    methods = {
        "DOFEN": training_for(EPOCHS[budget]),
        **{column: {"model_name": name} for column, name in BOOSTERS.items()},
        "MLP": MLP,
    }
    if budget == "quick":
        methods["DOFEN"]["model.batch_size"] = 64
        cells = [
            Cell(row, column, settings | {"data.name": f"sklearn/{name}"})
            for row, name in (("wine, accuracy", "wine"), ("diabetes, R²", "diabetes"))
            for column, settings in methods.items()
        ]
        return Experiment([Table("Scores", cells)], DEPARTURES[budget])

    tables = [table(group, methods, budget, is_searched=False) for group in GROUPS]
    if budget == "paper":
        tables += [table(group, methods, budget, is_searched=True) for group in GROUPS]
    return Experiment(
        tables,
        departures=[
            *DEPARTURES[budget],
            "Regression targets are standardised, and categories are counted on training rows.",
            "The MLP is ours: two layers of 256, stopped early on at most 2,000 validation rows.",
        ],
        notes=[
            "The one published figure that we could find is second-hand: a mean accuracy of 0.7805 "
            "over all 23 classification sets, for an unknown variant. It cannot be set beside a "
            "mean over other sets.",
            *[UNDERTRAINED] * (budget == "cpu"),
        ],
    )


def table(group: str, methods: dict[str, Any], budget: Budget, is_searched: bool) -> Table:
    cells = [
        Cell(
            name,
            column,
            settings | {"data.name": f"tabular_benchmark/{group}/{name}"},
            grid({"data.split": range(n_repeats(group, name) if budget == "paper" else 1)}),
            candidates(column) if is_searched else (),
        )
        for name in (
            n.rpartition("/")[2] for n in entries() if n.startswith(f"tabular_benchmark/{group}/")
        )
        for column, settings in methods.items()
    ]
    return Table(GROUPS[group] + ", searched" * is_searched, cells, mean=True, digits=4)


def n_repeats(group: str, name: str) -> int:
    return next(
        (n for n, sets in REPEATS.items() if {name, f"{group}/{name}"} & set(sets.split())), 1
    )


def candidates(column: str) -> list[dict[str, Any]]:
    dropout = {"model.dropout": [0.0, 0.1, 0.2]}
    if column == "DOFEN":
        return grid({"model.m": [16, 32, 64], "model.depth": [3, 4, 6, 8], **dropout})
    if column == "MLP":
        widths = [(width,) * depth for width in (128, 256, 512) for depth in (2, 3, 4)]
        space = {"model.widths": widths, "model.learning_rate": loguniform(1e-4, 1e-2), **dropout}
    else:
        space = {
            "model.n_rounds": [2000],
            "model.patience": [50],
            "model.learning_rate": loguniform(0.01, 0.3),
            "model.max_depth": randint(3, 11),
            "model.l2": loguniform(0.1, 30),
            "model.feature_share": uniform(0.5, 0.5),
        }
    return random_search(space, N_DRAWS)
