"""An experiment's results as two frames: a line for each run, and a line for each cell."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from tabtree._utils.settings import frozen
from tabtree.errors import unknown
from tabtree.runs.config_files import flatten
from tabtree.runs.experiment import Cell
from tabtree.runs.metrics import default_metric
from tabtree.runs.tables.plan import SplitPlan, scorers_of
from tabtree.runs.tables.records import Record
from tabtree.runs.tables.store import ResultStore

PLACE = ["table", "row", "column"]
CSV_COLUMNS = [
    *PLACE,
    *("data", "split", "label", "seed", "metric", "score", "seconds", "chosen", "folder", "stale"),
]


def runs_frame(plans: list[SplitPlan], store: ResultStore) -> pd.DataFrame:
    """Returns a line for each finished run of each cell, as `Experiment.sections` gets them."""
    lines = [line for plan in plans for line in _lines(plan, store)]
    return pd.DataFrame(lines, columns=[*CSV_COLUMNS, "metrics", "measured", "history"])


def _lines(plan: SplitPlan, store: ResultStore) -> Iterator[dict[str, Any]]:
    cell, choice = plan.cell, plan.choice(store)
    # A choice that rests on a stale trial is stale too.
    trials = filter(None, map(store.get, plan.trial_jobs))
    stale_trial = next((result.stale for result in trials if result.stale), "")
    for job in plan.final_jobs(choice):
        if (result := store.get(job)) is None:
            continue
        record, data = result.record, job.config.data
        measured = record.measures[cell.measure.__name__] if cell.measure else {}
        metric, score = _score(cell, record, measured)
        yield {
            "table": plan.table.title,
            "row": cell.row,
            "column": cell.column,
            "data": data.name,
            "split": data.split,
            "label": data.label,
            "seed": job.config.seed,
            "metric": metric,
            "score": score,
            "seconds": record.seconds,
            "chosen": json.dumps(frozen(flatten(choice))) if choice else "",
            "folder": result.folder,
            "stale": result.stale or stale_trial,
            "metrics": record.metrics,
            "measured": measured,
            "history": record.history,
        }


def _score(cell: Cell, record: Record, measured: Mapping[str, Any]) -> tuple[str, float]:
    """Returns the name of a cell's metric, and its value in one run."""
    test_scores = record.metrics.get("test", {})
    values = {
        f"{part}_{name}": value
        for part, scores in record.metrics.items()
        for name, value in scores.items()
    }
    values |= {**test_scores, "seconds": record.seconds, **measured}
    if "accuracy" in test_scores:
        values["error"] = 100 * (1 - test_scores["accuracy"])
    name = cell.metric or default_metric(record.metrics["train"])
    if name in values:
        return name, values[name]
    if name not in record.metrics["train"] and not scorers_of(cell):
        raise unknown("metric", name, values)
    return name, math.nan  # such as the AUC of test rows that are all of one class


def cells_frame(plans: list[SplitPlan], runs: pd.DataFrame) -> pd.DataFrame:
    """Returns a line for each cell. Over several labels, the deviation is the mean of theirs."""
    cells = {(plan.table.title, plan.cell.row, plan.cell.column): plan.cell for plan in plans}
    runs_by_place = dict(list(runs.dropna(subset="score").groupby(PLACE)))
    lines = []
    for place, cell in cells.items():
        cell_runs = runs_by_place.get(place, runs[:0])
        labels = cell_runs["label"].astype(str).fillna("")
        by_label = cell_runs["score"].astype(float).groupby(labels)
        published = cell.published if isinstance(cell.published, tuple) else (cell.published, None)
        lines.append(
            {
                **dict(zip(PLACE, place, strict=True)),
                "metric": cell_runs["metric"].iloc[0] if len(cell_runs) else cell.metric,
                "mean": by_label.mean().mean(),
                "deviation": by_label.std().mean(),
                "runs": len(cell_runs),
                "planned": len(cell.repeats),
                "published": published[0],
                "published_deviation": published[1],
                "stale": "stale" if any(cell_runs["stale"]) else "",
            }
        )
    return pd.DataFrame(lines).astype({"published": float, "published_deviation": float})
