"""A comparison as a table, best first, and as a figure."""

import itertools

import pandas as pd
from matplotlib.figure import Figure

from tabtree.core.contract import baseline_names
from tabtree.errors import InputError
from tabtree.training.scoring.metrics import lower_is_better
from tabtree.workflows.comparison.trials import Trial

COSTS = ("fit_seconds", "predict_seconds_per_row", "bytes")


def summarise(trials: dict[str, list[Trial]], metric: str) -> pd.DataFrame:
    """Ranks the models by their mean `metric` over the folds. Ties go by the loss.

    Args:
        trials: By model, its trial on each fold.
        metric: The name of the score that ranks them.

    Returns:
        A line for each model, best first: `metric`, its "deviation", the other scores that every
        fold defines, and the `COSTS`.
    """
    lines = pd.DataFrame(
        {"model": name, metric: None, **scores, **dict(zip(COSTS, costs, strict=True))}
        for name, by_fold in trials.items()
        for scores, *costs in by_fold
    )
    if lines[metric].isna().any():
        raise InputError(f"{metric} is not defined on every fold. Choose another --metric.")
    by_model = lines.dropna(axis=1).groupby("model")
    summary, loss = by_model.mean(), "log_loss" if "log_loss" in lines else "loss"
    summary.insert(1, "deviation", by_model[metric].std())
    is_error = lower_is_better(metric)
    return summary.sort_values(loss).sort_values(metric, ascending=is_error, kind="stable")


def draw(summary: pd.DataFrame, metric: str) -> Figure:
    """Draws each model of a `summarise` table as its score against the time of a fit."""
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    colours = {is_baseline: itertools.count() for is_baseline in (False, True)}
    for name, line in summary.iterrows():
        is_baseline = name in baseline_names()
        axes.errorbar(
            line.fit_seconds,
            line[metric],
            yerr=line.deviation,
            fmt="s" if is_baseline else "o",
            color=f"C{next(colours[is_baseline])}",
            markerfacecolor="white" if is_baseline else None,
            elinewidth=0.8,
            label=name,
        )
    axes.set(xscale="log", xlabel="seconds of a fit", ylabel=f"{metric}, mean ± deviation")
    axes.grid(color="0.92")
    figure.legend(loc="outside right upper", frameon=False, title="best first")
    return figure
