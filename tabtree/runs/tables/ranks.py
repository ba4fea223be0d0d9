"""Mean ranks, their significance and the critical-difference diagram, as in Demšar (2006)."""

import warnings
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from tabtree.runs.experiment import Section, Table, markdown_table
from tabtree.runs.tables.scores import (
    as_costs,
    mean_scores,
    paired_runs,
    with_quoted,
)
from tabtree.training.scoring.metrics import lower_is_better

_LEVEL = 0.05


class Ranking(NamedTuple):
    """Holds what a table's methods are ranked on.

    Attributes:
        costs: [blocks, methods], signed so that lower is better.
        block: What a block is: a "set", a "split" of the only set, or a "seed" on its only split.
        is_independent: Whether no two blocks share rows, as the tests of significance assume.
        is_stale: Whether any score in it is stale.
    """

    costs: pd.DataFrame
    block: str
    is_independent: bool
    is_stale: bool

    @property
    def mean_ranks(self) -> pd.Series:
        """Each method's mean rank, where 1 is best."""
        return self.costs.rank(axis="columns").mean()


def rank_methods(table: Table, runs: pd.DataFrame) -> Ranking | None:
    """Ranks the methods on each set that all have or, with one set, on each split that all have.

    Returns:
        None if the table's cells do not compete, or there are too few methods or blocks.
    """
    paired = paired_runs(table, runs)
    if not table.methods or paired.empty:
        return None
    if paired["set"].nunique() > 1:
        block, scores = "set", mean_scores(paired).dropna()
        scores = with_quoted(table, scores).dropna(axis="columns")
        costs = as_costs(scores, paired)
    else:
        block = "split" if paired["rows"].nunique() > 1 else "seed"
        signs = [1 if lower_is_better(name) else -1 for name in paired["metric"]]
        signed = paired.assign(score=paired["score"] * signs)
        costs = mean_scores(signed, by="rows" if block == "split" else "seed").dropna()
    if min(costs.shape) < 2:
        return None
    is_independent = block == "set" and (paired.groupby("data")["set"].nunique() == 1).all()
    return Ranking(costs.round(12), block, bool(is_independent), any(paired["stale"]))


def rank_section(title: str, ranking: Ranking) -> Section:
    """Reports the mean ranks and, where the blocks are independent, a test and a diagram."""
    ranks, (n_blocks, n_methods) = (
        ranking.mean_ranks.sort_values(kind="stable"),
        ranking.costs.shape,
    )
    label = "Mean rank [stale]" if ranking.is_stale else "Mean rank"
    table = markdown_table([["", *ranks.index], [label, *(f"{rank:.2f}" for rank in ranks)]])
    text = f"Over {n_blocks} {ranking.block}s; 1 is best."
    if not ranking.is_independent:
        text += " They share rows, so no test of significance holds."
        return Section(f"{title}: ranks", f"{text}\n\n{table}")

    test, p = _significance(ranking.costs)
    text += f" {test} gives p = {p:.2g}."
    # Nemenyi's test is post hoc: it asks which methods differ, once Friedman's finds that some do.
    if n_methods > 2 and p < _LEVEL:
        pairwise_p = _posthocs().posthoc_nemenyi_friedman(ranking.costs)
        spread = np.sqrt(n_methods * (n_methods + 1) / (12 * n_blocks))
        difference = stats.studentized_range.ppf(1 - _LEVEL, n_methods, np.inf) * spread
        text += (
            f" A bar joins methods that Nemenyi's test cannot tell apart at {_LEVEL:.0%}: the "
            f"critical difference is {difference:.2f}."
        )
    else:
        pairwise_p = pd.DataFrame(p, ranks.index, ranks.index)
        text += f" A bar joins methods that it cannot tell apart at {_LEVEL:.0%}."
    return Section(f"{title}: ranks", f"{text}\n\n{table}", _diagram(ranks, pairwise_p))


def _significance(costs: pd.DataFrame) -> tuple[str, float]:
    samples = costs.to_numpy().T
    name, test = "Friedman's test", stats.friedmanchisquare
    if len(samples) == 2:
        name, test = "Wilcoxon's signed-rank test", stats.wilcoxon
    return name, test(*samples).pvalue if np.ptp(samples, axis=0).any() else 1.0


def _posthocs() -> ModuleType:
    with warnings.catch_warnings(action="ignore"):  # of seaborn's use of matplotlib
        import scikit_posthocs

    return scikit_posthocs


def _diagram(ranks: pd.Series, pairwise_p: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 1.0 + 0.17 * len(ranks)), layout="constrained")
    axes = figure.subplots()
    _posthocs().critical_difference_diagram(
        ranks,
        pairwise_p,
        ax=axes,
        label_fmt_left="{label} ({rank:.2f})",
        label_fmt_right="({rank:.2f}) {label}",
        text_h_margin=0.02 * np.ptp(ranks),
        label_props={"parse_math": False},
        color_palette=dict.fromkeys(ranks.index, "0.3"),
    )
    axes.set_title("Mean rank", size=10)
    return figure
