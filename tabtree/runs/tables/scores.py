"""A table's runs as methods on data sets, paired by their splits so that they can be compared."""

import pandas as pd

from tabtree.runs.experiment import Table
from tabtree.training.scoring.metrics import lower_is_better


def by_method(table: Table, lines: pd.DataFrame) -> pd.DataFrame:
    """Adds the columns `method` and `set` to a frame of cells or runs."""
    method, data_set = ("row", "column") if table.methods == "rows" else ("column", "row")
    return lines.assign(method=lines[method], set=lines[data_set])


def paired_runs(table: Table, runs: pd.DataFrame) -> pd.DataFrame:
    """Keeps, of each set, the runs on the splits for which all of its methods have a score.

    Splits differ in difficulty, so a method must not gain or lose by one that another lacks.

    Returns:
        Those runs, with the columns of `by_method`, and `rows`, which names the split.
    """
    runs = by_method(table, runs.dropna(subset="score")).astype({"score": float})
    # Two methods may read two versions of a set, so its name counts only where a cell has several.
    has_one_name = runs.groupby(["set", "method"])["data"].transform("nunique") == 1
    splits = zip(runs["data"].mask(has_one_name, ""), runs["split"], runs["label"], strict=True)
    runs["rows"] = [f"{name} {split} {label}" for name, split, label in splits]
    n_methods = runs.groupby("set")["method"].transform("nunique")
    return runs[runs.groupby(["set", "rows"])["method"].transform("nunique") == n_methods]


def mean_scores(paired: pd.DataFrame, by: str = "set") -> pd.DataFrame:
    """Returns each method's mean score [`by`, methods], in which every split counts the same."""
    keys = list(dict.fromkeys([by, "method", "rows"]))
    by_split = paired.groupby(keys, sort=False)["score"].mean().reset_index()
    return by_split.pivot_table("score", by, "method", sort=False)


def with_quoted(table: Table, scores: pd.DataFrame) -> pd.DataFrame:
    """Adds the table's quoted methods to a frame of scores [sets, methods]."""
    quoted = pd.DataFrame(table.quoted if table.methods == "columns" else {}, dtype=float)
    return scores.join(quoted.drop(columns=scores.columns, errors="ignore"))


def as_costs(scores: pd.DataFrame, paired: pd.DataFrame) -> pd.DataFrame:
    """Negates the scores [sets, methods] whose metric is better when it is higher."""
    signs = paired.assign(sign=[1 if lower_is_better(name) else -1 for name in paired["metric"]])
    by_cell = signs.pivot_table("sign", "set", "method", "first")
    by_set = signs.groupby("set")["sign"].first()  # for the quoted methods
    return scores * by_cell.reindex_like(scores).apply(lambda column: column.fillna(by_set))


def best_methods(costs: pd.Series, digits: int) -> list[str]:
    """Returns the method with the lowest cost, and any that print the same. Of one, none."""
    costs = costs.dropna().round(digits)
    return list(costs.index[costs == costs.min()]) if len(costs) > 1 else []
