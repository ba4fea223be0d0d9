"""A run's learning curve."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabtree._utils.files import replacing
from tabtree.training.scoring.metrics import BUILTIN_METRICS
from tabtree.training.tracking import Record

_SCORE_NAMES = {"accuracy": "accuracy", "auc": "AUC", "r2": "R²"}


def save_learning_curve(history: list[Record], title: str, path: Path) -> None:
    """Draws a fit's losses and validation scores by epoch or round, and saves them as a PNG."""
    unit = next(iter(history[0]))
    scores = (key for key in history[0] if key.startswith("validation_"))
    names = {key: key.removeprefix("validation_") for key in scores}
    panels = {
        "loss": {"train_loss": "training", "validation_loss": "validation"},
        "validation score": {
            key: _SCORE_NAMES[name] for key, name in names.items() if name in _SCORE_NAMES
        },
        # In units of its own, so on a panel of its own.
        "monitored score": {
            key: name for key, name in names.items() if name not in BUILTIN_METRICS
        },
    }
    panels = {label: keys for label, keys in panels.items() if keys.keys() & history[0].keys()}
    if not panels:
        return
    figure = Figure(figsize=(width := 5 * len(panels), 3.6))
    # Fixed margins, since a layout engine draws twice, and takes a third as long as a small fit.
    figure.subplots_adjust(
        left=0.85 / width, right=1 - 0.15 / width, bottom=0.13, top=0.89, wspace=0.24
    )
    figure.suptitle(title, parse_math=False)
    steps = [record[unit] for record in history]
    grid = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (label, keys) in zip(grid, panels.items(), strict=True):
        for key, name in keys.items():
            if key in history[0]:
                values = [record.get(key, math.nan) for record in history]
                axes.plot(steps, values, label=name, marker="." if len(steps) < 30 else None)
        axes.set(xlabel=unit, ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=130)
