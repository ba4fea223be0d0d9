"""Mean ranks, their significance and the critical-difference diagram, as in Demšar (2006)."""

import warnings

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from tabtree.runs.experiment import Section, Table, markdown_table
from tabtree.runs.tables.methods import as_costs, by_method

_LEVEL = 0.05


def rank_section(table: Table, runs: pd.DataFrame) -> Section | None:
    """Methods are ranked on each set that all have. With one set, on each of its repeats."""
    runs = by_method(table, runs.dropna(subset="score"))
    if not table.methods or runs.empty:
        return None
    runs["cost"] = as_costs(runs["score"], runs["metric"])
    runs["repeat"] = runs.groupby(["set", "method"]).cumcount()
    block = "set" if runs["set"].nunique() > 1 else "repeat"
    costs = runs.pivot_table("cost", block, "method", sort=False).dropna().round(12)
    if min(costs.shape) < 2:
        return None

    ranks, (n_blocks, n_methods) = costs.rank(axis=1).mean().sort_values(), costs.shape
    test, p = _significance(costs)
    spread = np.sqrt(n_methods * (n_methods + 1) / (12 * n_blocks))
    difference = stats.studentized_range.ppf(1 - _LEVEL, n_methods, np.inf) * spread
    text = (
        f"Over {n_blocks} {block}s; 1 is best. {test} gives p = {p:.2g}. A bar joins methods that "
        f"Nemenyi's test cannot tell apart at {_LEVEL:.0%}: the critical difference is "
        f"{difference:.2f}."
    )
    lines = [["", *ranks.index], ["Mean rank", *(f"{rank:.2f}" for rank in ranks)]]
    title = f"{table.title}: ranks"
    return Section(title, f"{text}\n\n{markdown_table(lines)}", _diagram(costs, ranks))


def _significance(costs: pd.DataFrame) -> tuple[str, float]:
    samples = costs.to_numpy().T
    name, test = "Friedman's test", stats.friedmanchisquare
    if len(samples) == 2:
        name, test = "Wilcoxon's signed-rank test", stats.wilcoxon
    return name, test(*samples).pvalue if np.ptp(samples, axis=0).any() else 1.0


def _diagram(costs: pd.DataFrame, ranks: pd.Series) -> Figure:
    with warnings.catch_warnings(action="ignore"):  # of seaborn's use of matplotlib
        import scikit_posthocs

    figure = Figure(figsize=(8, 1.0 + 0.17 * len(ranks)), layout="constrained")
    axes = figure.subplots()
    scikit_posthocs.critical_difference_diagram(
        ranks,
        scikit_posthocs.posthoc_nemenyi_friedman(costs),
        ax=axes,
        label_fmt_left="{label} ({rank:.2f})",
        label_fmt_right="({rank:.2f}) {label}",
        text_h_margin=0.02 * np.ptp(ranks),
        label_props={"parse_math": False},
        color_palette=dict.fromkeys(ranks.index, "0.3"),
    )
    axes.set_title("Mean rank", size=10)
    return figure
