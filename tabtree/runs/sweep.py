"""A sweep: one config under every combination of some values, as an experiment."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tabtree.errors import InputError
from tabtree.runs.config_files import flatten, read_config
from tabtree.runs.experiment import Cell, Experiment, Section, Table, grid, markdown_table
from tabtree.runs.tables.curves import draw_curves

_REPEATS = ("seed", "data.split", "data.inner_fold")  # averaged over; any other key makes rows


def sweep_of(
    name: str, overrides: Mapping[str, Any], over: Mapping[str, list[Any]], metric: str | None
) -> Experiment:
    """Describes a sweep as an experiment.

    Args:
        name: A packaged config's name, or the path of a `.py` file.
        overrides: Settings that every run gets.
        over: The values of each setting that is swept.
        metric: The score of its table, or None for accuracy or R².
    """
    for key in over.keys() & overrides.keys():
        raise InputError(f"{key!r} is both swept by --over and set by --config.{key}.")
    repeats = grid({key: values for key, values in over.items() if key in _REPEATS})
    cells = []
    for row in grid({key: values for key, values in over.items() if key not in _REPEATS}):
        # Read anew for each run, since a config file may derive one setting from another.
        runs = [flatten(read_config(name, {**overrides, **row, **repeat})) for repeat in repeats]
        label = ", ".join(f"{key}={value}" for key, value in row.items()) or Path(name).stem
        cells.append(Cell(label, metric or "test", {}, runs, metric=metric))
    # The table holds test scores, which must choose no setting. So its rows do not compete.
    return Experiment([Table("Score", cells, digits=4, methods=None)], sections=_sections)


def _sections(runs: pd.DataFrame) -> Iterator[Section]:
    """Yields all the validation scores, all the test scores, and each row's learning curve."""
    stale_rows = set(runs["row"][runs["stale"] != ""])
    for part, title in (("validation", "Validation rows, to choose on"), ("test", "Test rows")):
        scores = pd.DataFrame([metrics.get(part, {}) for metrics in runs["metrics"]], runs["row"])
        if len(scores.columns):
            lines = [
                [f"{row} [stale]" if row in stale_rows else row, *row_scores.apply(_mean_text)]
                for row, row_scores in scores.groupby(level=0, sort=False)
            ]
            text = markdown_table([["", *scores.columns], *lines])
            yield Section(title, text, is_first=part == "validation")
    untitled = runs.assign(column="")  # the column names a test score, which no curve shows
    if (curves := draw_curves(Table("Score", [], methods="rows"), untitled)) is not None:
        yield Section("Score curves", "The mean over the runs of each row.", curves)


def _mean_text(scores: pd.Series) -> str:
    spread = f" ± {scores.std():.4f}" if scores.count() > 1 else ""
    return f"{scores.mean():.4f}{spread}" if scores.count() else ""
