"""A comparison as a table, best first, and as a figure."""

import itertools

import pandas as pd
from matplotlib.figure import Figure

from tabtree.errors import InputError
from tabtree.models.contract import baseline_names
from tabtree.own_data.comparison.trials import Trial
from tabtree.training.metrics import LOWER_IS_BETTER


def summarise(trials: dict[str, list[Trial]], metric: str) -> pd.DataFrame:
    """A line for each model: means over the folds, and the score's deviation. Ties go by loss."""
    lines = pd.DataFrame(
        {"model": name, "score": t.scores.get(metric), "loss": t.scores["loss"], **t._asdict()}
        for name, own in trials.items()
        for t in own
    ).drop(columns="scores")
    if lines["score"].isna().any():
        raise InputError(f"{metric} is not defined on every fold. Choose another --metric.")
    by_model = lines.groupby("model")
    summary = by_model.mean().assign(deviation=by_model["score"].std())
    return summary.sort_values(["score", "loss"], ascending=[metric in LOWER_IS_BETTER, True])


def draw(summary: pd.DataFrame, metric: str) -> Figure:
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    colours = {is_baseline: itertools.count() for is_baseline in (False, True)}
    for line in summary.itertuples():
        is_baseline = line.Index in baseline_names()
        axes.errorbar(
            line.fit_seconds,
            line.score,
            yerr=line.deviation,
            fmt="s" if is_baseline else "o",
            color=f"C{next(colours[is_baseline])}",
            markerfacecolor="white" if is_baseline else None,
            elinewidth=0.8,
            label=line.Index,
        )
    axes.set(xscale="log", xlabel="seconds of a fit", ylabel=f"{metric}, mean ± deviation")
    axes.grid(color="0.92")
    figure.legend(loc="outside right upper", frameon=False, title="best first")
    return figure
