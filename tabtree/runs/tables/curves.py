"""A table's learning curves: a panel for each set, and in it each method's mean over its runs."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabtree.runs.experiment import Table
from tabtree.runs.tables.scores import by_method

_PANELS_ACROSS = 3


def draw_curves(table: Table, runs: pd.DataFrame) -> Figure | None:
    """Draws the validation loss, or the training loss where some method has none."""
    if not table.methods:
        return None
    runs = by_method(table, runs)
    histories = [
        _losses(run.history).assign(set=run.set, method=run.method) for run in runs.itertuples()
    ]
    if not (histories := [history for history in histories if len(history)]):
        return None
    panels = pd.concat(histories).groupby("set", sort=False)
    across = min(len(panels), _PANELS_ACROSS)
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(2 + 4 * across, 0.4 + 2.9 * down), layout="constrained")
    colours = {method: f"C{n}" for n, method in enumerate(runs["method"].unique())}
    for place, (name, records) in enumerate(panels, start=1):
        is_validated = "validation_loss" in records and records["validation_loss"].notna().all()
        loss = "validation_loss" if is_validated else "train_loss"
        axes, ends = figure.add_subplot(down, across, place), {}
        for method, steps in records.dropna(subset=loss).groupby("method", sort=False):
            # Only as far as all its runs go, or the mean would jump when one stops.
            by_step = steps.groupby("step")[loss].agg(["mean", "min", "max", "size"])
            by_step = by_step[by_step["size"] == by_step["size"].max()]
            axes.plot(by_step["mean"], color=colours[method], marker="." * (len(by_step) < 3))
            band = by_step.index, by_step["min"], by_step["max"]
            axes.fill_between(*band, color=colours[method], alpha=0.15, lw=0)
            ends[method] = by_step["mean"].iloc[-1]
        # The names stand beside the panel, in the order in which their lines end.
        for line, method in enumerate(sorted(ends, key=ends.__getitem__, reverse=True)):
            height = 1 - (line + 0.5) * min(0.1, 1 / len(ends))
            style: dict[str, Any] = {
                "color": colours[method],
                "size": 8,
                "va": "center",
                "parse_math": False,
            }
            axes.text(1.02, height, method, transform=axes.transAxes, **style)
        axes.set_title(name, size=10, parse_math=False)
        units = " or ".join(records["unit"].unique())
        axes.set(xlabel=units, ylabel="validation loss" if is_validated else "training loss")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.suptitle("The mean over runs, and their range", size=10)
    return figure


def _losses(history: Mapping[str, list[float]]) -> pd.DataFrame:
    if "train_loss" not in history:
        return pd.DataFrame()
    unit = next(iter(history))  # the epoch, round or member
    losses = pd.DataFrame(history).filter(["train_loss", "validation_loss"]).astype(float)
    return losses.assign(step=history[unit], unit=unit)
