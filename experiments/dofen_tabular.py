"""DOFEN against boosted trees and other networks, on the Tabular Benchmark (Chen et al., 2024)."""

from typing import Any

from scipy.stats import loguniform, randint, uniform

from tabtree.data.catalogue import entries
from tabtree.experiments._networks import TABLE_NETWORKS
from tabtree.runs.experiment import (
    Budget,
    Cell,
    Experiment,
    Table,
    default_search,
    grid,
    random_search,
)

GROUPS = {
    "clf_num": "Accuracy, numeric columns",
    "clf_cat": "Accuracy, mixed columns",
    "reg_num": "R², numeric columns",
    "reg_cat": "R², mixed columns",
}
BOOSTERS = {"CatBoost": "catboost", "XGBoost": "xgboost", "LightGBM": "lightgbm", "HGBT": "hgbt"}
METHODS: dict[str, dict[str, Any]] = {
    # It is scored at its last epoch, so validation rows would only cost time.
    "DOFEN": {"model_name": "dofen", "data.max_validation_rows": 0},
    **{column: {"model_name": name} for column, name in BOOSTERS.items()},
    **TABLE_NETWORKS,
}
# At full size these take hours a set on a CPU, so `cpu` runs them on the two cheapest sets only.
COSTLY = ("NODE", "GRANDE", "FT-Transformer", "SAINT", "Trompt")
CHEAPEST = ("reg_cat/analcatdata_supreme", "reg_num/abalone")
# With up to 50,000 training rows.
LARGE = {
    "clf_num": "covertype Higgs jannis MiniBooNE",
    "clf_cat": "covertype road-safety",
    "reg_num": "diamonds nyc-taxi-green-dec-2016",
    "reg_cat": "diamonds nyc-taxi-green-dec-2016 particulate-matter-ukair-2017 "
    "SGEMM_GPU_kernel_performance",
}
ONLY_AT_PAPER = (
    "Airlines_DepDelay_1M Allstate_Claims_Severity covertype delays_zurich_transport Higgs jannis "
    "medical_charges Mercedes_Benz_Greener_Manufacturing MiniBooNE nyc-taxi-green-dec-2016 "
    "particulate-matter-ukair-2017 seattlecrime6 SGEMM_GPU_kernel_performance superconduct "
    "topo_2_1 yprop_4_1"
)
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
    "cpu": [
        "39 of the 59 medium tasks, and none of the 14 large ones. One split of each, where the "
        "paper has up to five. Every method has its default settings, and none is searched.",
    ],
    "paper": [
        f"The baselines' searches are ours, of {N_DRAWS} draws. Each split has its own search.",
        "12 of the 14 large tasks: the catalogue lacks black_friday and year.",
    ],
}
COMMON_DEPARTURES = [
    "Regression targets are standardised, and categories are counted on training rows.",
    "The other networks stop on the validation loss, after their authors' number of epochs without "
    "gain. NODE waits 500, which are at least its authors' 5,000 steps, in batches of 256 where "
    "theirs are 1,024. SAINT keeps the best of 100 epochs. TabM is not in the paper.",
]
NOTES = [
    "DOFEN trains for the paper's 500 epochs, and is scored at the last.",
    "The one published figure that we could find is second-hand: a mean accuracy of 0.7805 over "
    "all 23 classification sets, for an unknown variant. It cannot be set beside a mean over other "
    "sets.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        return quick_experiment()
    if budget == "cpu":
        tables = [recorded_table(group) for group in GROUPS]
        cells = [cell(path, column) for path in CHEAPEST for column in METHODS]
        tables.append(Table("R², with the costly networks", cells, digits=4))
    else:
        tables = [
            paper_table(group, is_large, is_searched)
            for is_large in (False, True)
            for is_searched in (False, True)
            for group in GROUPS
        ]
    return Experiment(tables, DEPARTURES[budget] + COMMON_DEPARTURES, NOTES)


def quick_experiment() -> Experiment:
    short = {"model.epochs": 40, "model.n_train_forests": 8, "model.learning_rate": 0.01}
    methods = {column: METHODS[column] for column in ("DOFEN", *BOOSTERS, "MLP")}
    methods["DOFEN"] = methods["DOFEN"] | short | {"model.batch_size": 64}
    cells = [
        Cell(row, column, settings | {"data.name": f"sklearn/{name}"})
        for row, name in (("wine, accuracy", "wine"), ("diabetes, R²", "diabetes"))
        for column, settings in methods.items()
    ]
    departure = "The data is scikit-learn's wine and diabetes, and DOFEN trains briefly."
    return Experiment([Table("Scores", cells)], [departure])


def recorded_table(group: str) -> Table:
    cells = [
        cell(f"{group}/{name}", column)
        for name in sets_of(group)
        for column in METHODS
        if name not in ONLY_AT_PAPER.split() and column not in COSTLY
    ]
    return Table(GROUPS[group], cells, mean=True, digits=4)


def paper_table(group: str, is_large: bool, is_searched: bool) -> Table:
    protocol = {"data.protocol": "large"} if is_large else {}
    searches = {column: candidates(column) if is_searched else [] for column in METHODS}
    cells = [
        cell(f"{group}/{name}", column, n_repeats(group, name), protocol, searches[column])
        for name in (LARGE[group].split() if is_large else sets_of(group))
        for column in METHODS
    ]
    title = GROUPS[group] + (", large" if is_large else "") + (", searched" if is_searched else "")
    return Table(title, cells, mean=True, digits=4)


def cell(
    path: str,
    column: str,
    n_splits: int = 1,
    protocol: dict[str, str] | None = None,
    search: list[dict[str, Any]] | None = None,
) -> Cell:
    settings = METHODS[column] | (protocol or {}) | {"data.name": f"tabular_benchmark/{path}"}
    if search:  # the search needs DOFEN's validation rows
        settings.pop("data.max_validation_rows", None)
    splits = grid({"data.split": range(n_splits)})
    return Cell(path.partition("/")[2], column, settings, splits, search or ())


def sets_of(group: str) -> list[str]:
    prefix = f"tabular_benchmark/{group}/"
    return [name.removeprefix(prefix) for name in entries() if name.startswith(prefix)]


def n_repeats(group: str, name: str) -> int:
    names = {name, f"{group}/{name}"}
    return next((n for n, sets in REPEATS.items() if names & set(sets.split())), 1)


def candidates(column: str) -> list[dict[str, Any]]:
    dropout = {"model.dropout": [0.0, 0.1, 0.2]}
    if column == "DOFEN":
        return grid({"model.m": [16, 32, 64], "model.depth": [3, 4, 6, 8], **dropout})
    if column == "MLP":
        widths = [(width,) * depth for width in (128, 256, 512) for depth in (2, 3, 4)]
        space = {"model.widths": widths, "model.learning_rate": loguniform(1e-4, 1e-2), **dropout}
        return random_search(space, N_DRAWS)
    if column in TABLE_NETWORKS or column == "HGBT":
        return default_search(METHODS[column], N_DRAWS)
    space = {
        "model.n_rounds": [2000],
        "model.patience": [50],
        "model.learning_rate": loguniform(0.01, 0.3),
        "model.max_depth": randint(3, 11),
        "model.l2": loguniform(0.1, 30),
        "model.feature_share": uniform(0.5, 0.5),
    }
    return random_search(space, N_DRAWS)
