"""Reading an experiment's run folders into one frame, and summing that up cell by cell."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from tabtree._utils.settings import frozen
from tabtree.errors import unknown
from tabtree.runs.experiment import Cell, dotted
from tabtree.runs.tables.plan import SplitPlan, scorers_of, usual_metric

PLACE = ["table", "row", "column"]
_COLUMNS = [*PLACE, "data", "split", "label", "seed", "metric", "score", "seconds", "chosen"]


def collect(plans: list[SplitPlan]) -> pd.DataFrame:
    """A line for each finished run of each cell."""
    lines = [line for plan in plans for line in _lines(plan)]
    return pd.DataFrame(lines, columns=[*_COLUMNS, "folder", "measured"])


def _lines(plan: SplitPlan) -> Iterator[list[Any]]:
    if (choice := plan.choice()) is None:
        return
    cell = plan.cell
    for job in plan.final_jobs(choice):
        if job.is_finished() and (report := job.report()):
            files = map(job.measure_file, job.measures)
            measured = {k: v for f in files for k, v in json.loads(f.read_text("utf-8")).items()}
            data, seconds = job.config.data, report["seconds"]["fit"]
            run = data.name, data.split, data.label, job.config.seed
            scored = *_score(cell, report, measured), seconds
            chosen = json.dumps(frozen(dotted(choice))) if choice else ""
            yield [
                plan.table.title,
                cell.row,
                cell.column,
                *run,
                *scored,
                chosen,
                job.folder,
                measured,
            ]


def _score(cell: Cell, report: Any, measured: dict[str, Any]) -> tuple[str, float]:
    scores = report["metrics"].get("test", {})
    values = {f"{p}_{name}": v for p, own in report["metrics"].items() for name, v in own.items()}
    values |= {**scores, "seconds": report["seconds"]["fit"], **measured}
    if "accuracy" in scores:
        values["error"] = 100 * (1 - scores["accuracy"])
    name = cell.metric or usual_metric(report["metrics"]["train"])
    if name in values:
        return name, values[name]
    if name not in report["metrics"]["train"] and not scorers_of(cell):
        raise unknown("metric", name, values)
    return name, math.nan  # such as the AUC of test rows that are all of one class


def summarise(plans: list[SplitPlan], runs: pd.DataFrame) -> pd.DataFrame:
    """A line for each cell. Over several labels, the deviation is the mean of the labels' own."""
    cells = {(p.table.title, p.cell.row, p.cell.column): p.cell for p in plans}
    groups, lines = dict(list(runs.dropna(subset="score").groupby(PLACE))), []
    for place, cell in cells.items():
        own = groups.get(place, runs[:0])
        by_label = own["score"].astype(float).groupby(own["label"].astype(str).fillna(""))
        published = cell.published if isinstance(cell.published, tuple) else (cell.published, None)
        metric = own["metric"].iloc[0] if len(own) else cell.metric
        spread = by_label.mean().mean(), by_label.std().mean()
        lines.append([*place, metric, *spread, len(own), len(cell.repeats), *published])
    figures = ["mean", "deviation", "runs", "planned", "published", "published_deviation"]
    frame = pd.DataFrame(lines, columns=[*PLACE, "metric", *figures])
    return frame.astype({"published": float, "published_deviation": float})
