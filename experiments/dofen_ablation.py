"""What each part of DOFEN adds, and which columns it leans on (Chen et al., 2024)."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import jax
import numpy as np
import pandas as pd

from tabtree.models import dofen
from tabtree.models.explanation import overall_importance
from tabtree.runs.experiment import (
    Budget,
    Cell,
    Experiment,
    Run,
    Section,
    Table,
    grid,
    markdown_table,
)

SETS = {
    "abalone, R²": "tabular_benchmark/reg_num/abalone",
    "MagicTelescope, accuracy": "tabular_benchmark/clf_num/MagicTelescope",
    "houses, R²": "tabular_benchmark/reg_num/houses",
}
WINES = {"Red": "wine_quality/red", "White": "wine_quality/white"}
DOFEN = {"model_name": "dofen", "data.max_validation_rows": 0}  # it is scored at its last epoch
QUICK = {
    "model.epochs": 30,
    "model.batch_size": 64,
    "model.n_train_forests": 8,
    "model.learning_rate": 0.01,
}
FOREST_COUNTS = {"quick": (1, 100), "cpu": (1, 10, 100), "paper": (1, 10, 20, 50, 100, 400)}
N_SEEDS = {"quick": 2, "cpu": 3, "paper": 15}
RATIOS = (0.02, 0.1, 0.3, 0.5)
VARIANTS: dict[str, dict[str, Any]] = {
    "The default: m = 16, d = 4": {},
    "One forest of all trees": {"model.single_forest": True},
    "CatBoost's columns": {"model.column_choice": "catboost"},
    **{f"m = {m}": {"model.m": m} for m in (32, 64)},
    **{f"d = {depth}": {"model.depth": depth} for depth in (3, 6, 8)},
    **{f"Δ1 of {n} layers": {"model.condition_layers": n} for n in (2, 3)},
    **{f"Δ2 of {n} layers": {"model.weight_layers": n} for n in (4, 6)},
    **{f"Δ3 of {n} layers": {"model.output_layers": n} for n in (4, 6)},
}
DEPARTURES = {
    "quick": [
        "The data is scikit-learn's diabetes. Two seeds, 30 epochs, and one size of network."
    ],
    "cpu": ["One set and red wine. Three forest counts with three seeds, and one seed elsewhere."],
    "paper": [],
}


def pruned_scores(run: Run) -> dict[str, float]:
    """Orders the trees on the training rows, removes some from either end, and scores the rest."""
    by_pruning = {}
    for ratio in RATIOS:
        for end in ("steadiest", "liveliest"):
            smaller = dofen.prune(run.model, run.train.inputs, ratio, end == "liveliest")
            scores = smaller.evaluate(*run.test[:2])
            by_pruning[f"{end} {ratio:.0%}"] = scores["r2" if "r2" in scores else "accuracy"]
    return by_pruning


def cost(run: Run) -> dict[str, float]:
    """Counts the parameters of the paper's plain network, and XLA's FLOPs for one row."""
    config, layout = run.model.config, run.model.fitted.layout
    sizes = {f.name: vars(config)[f.name] for f in fields(dofen.DOFEN) if f.name in vars(config)}
    network = dofen.DOFEN(layout.n_numeric, run.model.fitted.task.n_outputs, **sizes)
    variables = run.model.variables
    program = jax.jit(network.apply).lower(variables, np.zeros((1, layout.n_numeric), np.float32))
    counts = program.compile().cost_analysis() or {}
    n_parameters = sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))
    return {"parameters": n_parameters, "flops": counts["flops"]}


def top_columns(run: Run) -> dict[str, Any]:
    shares = {"column effects": overall_importance(run.model, run.train.inputs)}
    if run.model.name == "dofen":
        shares["the paper's"] = dofen.feature_importance(run.model, run.train.inputs).mean()
    return {"top": {kind: share.nlargest(3).index.tolist() for kind, share in shares.items()}}


def get_experiment(budget: Budget) -> Experiment:
    training: dict[str, Any] = DOFEN | QUICK if budget == "quick" else DOFEN
    seeds = grid({"seed": range(N_SEEDS[budget])})
    sets, wines, variants = SETS, WINES, VARIANTS
    if budget == "quick":
        sets, wines = {"diabetes, R²": "sklearn/diabetes"}, {"Diabetes": "sklearn/diabetes"}
        variants = {
            name: change
            for name, change in VARIANTS.items()
            if not name.startswith(("m ", "d ", "Δ"))
        }
    elif budget == "cpu":
        sets, wines = {"abalone, R²": SETS["abalone, R²"]}, {"Red": WINES["Red"]}

    counts, changes, pruning = [], [], []
    for column, name in sets.items():
        base, few = training | {"data.name": name}, seeds if budget == "paper" else seeds[:1]
        for count in FOREST_COUNTS[budget]:
            forests: dict[str, Any] = {"model.n_forests": count}
            if count < training.get("model.n_train_forests", 0):
                forests["model.n_train_forests"] = None
            row = "1 forest" if count == 1 else f"{count} forests"
            counts.append(Cell(row, column, base | forests, seeds))
        changes += [
            Cell(row, column, base | change, few, measure=cost) for row, change in variants.items()
        ]
        pruning.append(Cell("None", column, base, few))
        pruning += [
            Cell(f"The {trees}", column, base, few, metric=trees, measure=pruned_scores)
            for trees in (f"{end} {r:.0%}" for end in ("steadiest", "liveliest") for r in RATIOS)
        ]

    explained = {
        "DOFEN": training,
        "Random forest": {"model_name": "random_forest"},
        "CatBoost": {"model_name": "catboost"},
    }
    fits = [
        Cell(row, column, settings | {"data.name": name}, measure=top_columns)
        for column, name in wines.items()
        for row, settings in explained.items()
    ]
    return Experiment(
        [
            Table("Forest count and stability", counts, digits=4, figure=False, methods=None),
            Table("Variants", changes, digits=4, methods="rows"),
            Table("Trees removed by pruning", pruning, digits=4, figure=False, methods=None),
            Table("R² of the explained models", fits, figure=False, methods=None),
        ],
        departures=[
            *DEPARTURES[budget],
            "The ablations run on sets of our choice, not on the whole benchmark. The paper's "
            "mushroom set is left out of the top columns.",
            "The authors released no code for pruning, importance or CatBoost's columns.",
        ],
        notes=[
            "The paper's figures were not available to us. Reviews of it report a deviation of "
            "0.01 to 0.1% beyond 10 forests, and the best common pruning at 2% for "
            "classification and 10% for regression.",
            "A steady tree is one whose weight varies little from row to row.",
        ],
        sections=analyses,
    )


def analyses(runs: pd.DataFrame) -> Iterator[Section]:
    is_counted = runs["measured"].map(lambda measured: "flops" in measured)
    is_counted &= runs["row"] != "CatBoost's columns"  # which has the default's network
    variants = runs[is_counted & (runs["column"] == runs["column"].iloc[0])]
    lines = [
        [run.row, f"{run.measured['parameters']:,}", f"{run.measured['flops'] / 1e6:.2f}"]
        for run in variants.drop_duplicates("row").itertuples()
    ]
    text = "On the first set. FLOPs are XLA's count for predicting one row, which varies by device."
    header = ["", "Parameters", "Million FLOPs"]
    yield Section("Size and work", f"{text}\n\n{markdown_table([header, *lines])}")

    lines = [
        [run.column, run.row, kind, ", ".join(names)]
        for run in runs.itertuples()
        for kind, names in run.measured.get("top", {}).items()
    ]
    if lines:
        yield Section(
            "Top columns", markdown_table([["", "Model", "Importance", "First to third"], *lines])
        )
