"""The defaults of the blend, Grove, DOFEN and SBN against those of boosted trees."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tabtree.experiments._defaults import BLEND, DOFEN, GROVE, QUICK, SBN
from tabtree.runs.experiment import Budget, Cell, Experiment, Section, Table, markdown_table

# Named before the search, which saw only their validation rows.
DEVELOPMENT = {
    "clf_num": "california credit electricity eye_movements MagicTelescope",
    "clf_cat": "compas-two-years",
    "reg_num": "elevators houses pol sulfur wine_quality",
    "reg_cat": "Bike_Sharing_Demand",
}
OTHERS = {
    "clf_num": "bank-marketing Bioresponse default-of-credit-card-clients Diabetes130US heloc "
    "house_16H pol",
    "clf_cat": "albert default-of-credit-card-clients electricity eye_movements road-safety",
    "reg_num": "abalone Ailerons Bike_Sharing_Demand Brazilian_houses cpu_act diamonds house_16H "
    "house_sales MiamiHousing2016",
    "reg_cat": "abalone analcatdata_supreme Brazilian_houses diamonds house_sales visualizing_soil",
}
METRICS = {"clf": "Accuracy", "reg": "R²"}
METHODS: dict[str, dict[str, Any]] = {
    "Blend": BLEND,
    "Grove": GROVE,
    "DOFEN": DOFEN,
    "CatBoost": {"model_name": "catboost"},
    "LightGBM": {"model_name": "lightgbm"},
}
CC18 = (  # but for MNIST and connect-4
    "analcatdata_authorship balance-scale car cmc cnae-9 dna eucalyptus "
    "first-order-theorem-proving "
    "GesturePhaseSegmentationProcessed jungle_chess_2pcs_raw_endgame_complete letter mfeat-factors "
    "mfeat-karhunen mfeat-morphological mfeat-pixel mfeat-zernike MiceProtein optdigits pendigits "
    "segment semeion splice steel-plates-fault texture vehicle vowel wall-robot-navigation"
)
NOTES = [
    "The blend is an ensemble of four kinds of model, and each of the others is of one kind.",
    "All methods train on the training rows alone. The Tabular Benchmark has one split and one "
    "seed here, which cannot separate means that differ in the third digit.",
    "Grove's settings were chosen on the development sets' validation rows, and inside TabArena's "
    "training rows. The development sets are, for the most part, those where a shortened DOFEN "
    "trailed the boosters' test scores. Some of the other sets are variants of them, or of "
    "TabArena's.",
    "SBN's settings were chosen on some of the CC18 sets, without the test rows of the first "
    "split. The other splits' test rows overlap the rows that were used.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        grove = Cell("wine", "Grove", GROVE | QUICK)
        cells = [
            Cell("wine", column, METHODS[column] | {"data.name": "sklearn/wine"})
            for column in ("CatBoost", "LightGBM")
        ]
        return Experiment(
            [Table("Accuracy", [grove, *cells])], notes=["A bundled set, and few epochs."]
        )
    tables = [
        Table(f"{metric}, {part}", benchmark(sets, task), mean=True, digits=4, figure=False)
        for part, sets in (("the other sets", OTHERS), ("development sets", DEVELOPMENT))
        for task, metric in METRICS.items()
    ]
    for_sbn = Table("SBN's accuracy on CC18", cc18(budget), mean=True, digits=4, figure=False)
    return Experiment([*tables, for_sbn], notes=NOTES, sections=overall)


def benchmark(sets: dict[str, str], task: str) -> list[Cell]:
    names = [
        f"{group}/{n}" for group in sets if group.startswith(task) for n in sets[group].split()
    ]
    return [
        Cell(name, column, settings | {"data.name": f"tabular_benchmark/{name}"})
        for name in names
        for column, settings in METHODS.items()
    ]


def cc18(budget: Budget) -> list[Cell]:
    repeats = [
        {"seed": n, "data.split": n} for n in range(10000, 10010 if budget == "paper" else 10001)
    ]
    methods = {"SBN": SBN, "XGBoost": {"model_name": "xgboost", "data.max_validation_rows": 0}}
    return [
        Cell(name.partition("_2pcs")[0], column, settings | {"data.name": f"cc18/{name}"}, repeats)
        for name in CC18.split()
        for column, settings in methods.items()
    ]


def overall(runs: pd.DataFrame) -> Iterator[Section]:
    runs = runs.assign(log_loss=[metrics["test"]["loss"] for metrics in runs["metrics"]])
    columns = list(runs["column"].unique())
    rows: list[list[object]] = [["", *columns]]
    for title, tables, value in (
        ("Accuracy", "Accuracy", "score"),
        ("Log loss", "Accuracy", "log_loss"),
        ("R²", "R²", "score"),
        ("CC18, accuracy", "SBN", "score"),
        ("CC18, log loss", "SBN", "log_loss"),
    ):
        scores = (
            runs[runs["table"].str.startswith(tables)].pivot_table(value, "row", "column").dropna()
        )
        means = (f"{scores[name].mean():.4f}" if name in scores else "" for name in columns)
        rows.append([f"{title}, {len(scores)} sets", *means])
    yield Section("Means over all sets", markdown_table(rows))
