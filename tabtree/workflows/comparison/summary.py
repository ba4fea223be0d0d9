"""A comparison as a table, best first, and as a figure."""

import itertools

import pandas as pd
from matplotlib.figure import Figure

from tabtree.core.contract import baseline_names
from tabtree.errors import InputError
from tabtree.workflows.comparison.trials import Trial
from tabtree.workflows.scoring import ERRORS

COSTS = ("fit_seconds", "predict_seconds_per_row", "bytes")


def summarise(trials: dict[str, list[Trial]], metric: str) -> pd.DataFrame:
    """A line for each model: means over the folds, and the deviation of `metric`, which is first.

    Ties go by the loss. A score that some fold does not define is left out.
    """
    lines = pd.DataFrame(
        {"model": name, metric: None, **t.scores, **dict(zip(COSTS, t[1:], strict=True))}
        for name, own in trials.items()
        for t in own
    )
    if lines[metric].isna().any():
        raise InputError(f"{metric} is not defined on every fold. Choose another --metric.")
    by_model = lines.dropna(axis=1).groupby("model")
    summary, loss = by_model.mean(), "log_loss" if "log_loss" in lines else "loss"
    summary.insert(1, "deviation", by_model[metric].std())
    return summary.sort_values(loss).sort_values(metric, ascending=metric in ERRORS, kind="stable")


def draw(summary: pd.DataFrame, metric: str) -> Figure:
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
