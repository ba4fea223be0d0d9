"""LaTeX, ranks and figures, from scores that are made up here."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from tabtree.experiments._tabarena import ANCHOR, SETS, elo_ratings, published_errors
from tabtree.runs.experiment import Table, default_search
from tabtree.runs.tables.curves import draw_curves
from tabtree.runs.tables.drawing import draw_table
from tabtree.runs.tables.grid import score_grid
from tabtree.runs.tables.latex import latex_table
from tabtree.runs.tables.ranks import rank_methods, rank_section
from tabtree.training.scoring.metrics import lower_is_better

SCORES = pd.DataFrame(
    {"a_1": [0.9, 0.8, 0.7, 0.6], "b": [0.5, 0.8, 0.6, 0.5], "c & d": [0.4, 0.3, 0.2, 0.7]},
    [*"wxyz"],
)


def lines(metric="accuracy", scores=SCORES):
    """One run to a cell, so that the frame serves for the runs and for the cells."""
    long = scores.rename_axis(index="row", columns="column").stack().reset_index(name="score")
    blank = dict.fromkeys(("deviation", "published", "published_deviation"), np.nan)
    run = {"data": long["row"], "split": 0, "label": None, "seed": 0, "stale": ""}
    return long.assign(mean=long["score"], metric=metric, runs=1, planned=1, **blank, **run)


def as_splits(runs):
    return runs.assign(split=runs["row"].map("wxyz".index), row="only", data="only")


def latex(table, runs):
    return latex_table(table, score_grid(table, runs, runs, {}), rank_methods(table, runs), "t-1")


def ranks_text(runs):
    return rank_section("t", rank_methods(Table("t", []), runs)).text


@pytest.mark.parametrize(
    ("metric", "methods", "row"),
    [
        ("accuracy", "columns", r"x & \textbf{0.8} & \textbf{0.8} & 0.3 \\"),
        ("rmse", "columns", r"x & 0.8 & 0.8 & \textbf{0.3} \\"),
        ("accuracy", None, r"x & 0.8 & 0.8 & 0.3 \\"),
        ("accuracy", "columns", r"Mean of 4 & \textbf{0.8} & 0.6 & 0.4 \\"),
        ("accuracy", "columns", r"Mean rank & \textbf{1.38} & 2.12 & 2.50 \\"),
    ],
)
def test_latex_has_the_best_in_bold(metric, methods, row):
    table = Table("50% of R²", [], "Mean of" in row, digits=1, methods=methods)
    text = latex(table, lines(metric))
    assert row in text.splitlines()
    assert r" & a\_1 & b & c \& d \\" in text
    assert r"50\% of R" in text
    assert r"\label{tab:t-1}" in text
    assert text.isascii()


def test_methods_in_rows_get_a_column_of_ranks():
    runs = lines().assign(data=lambda runs: runs["column"])
    text = latex(Table("t", [], digits=1, methods="rows"), runs)
    assert r"x & 0.8 & \textbf{0.8} & 0.3 & \textbf{2.00} \\" in text.splitlines()


def test_maths_is_kept_only_where_it_is_asked_for():
    runs = lines(scores=SCORES.rename(columns={"b": r"$\lambda_1$ at 5%"}))
    assert r"& $\lambda_1$ at 5\% &" in latex(Table("t", [], math=True), runs)
    assert r"\$" in latex(Table("t", []), runs)


def test_quoted_columns_are_ranked_and_may_be_the_best():
    quoted = {"all": dict.fromkeys("wxyz", 0.85), "some": {"w": 1.0}}
    text = latex(Table("t", [], mean=True, digits=2, quoted=quoted), lines()).splitlines()
    assert r"w & 0.90 & 0.50 & 0.40 & (0.85) & \textbf{(1.00)} \\" in text
    assert r"Mean of 4 & 0.75 & 0.60 & 0.40 & \textbf{(0.85)} &  \\" in text
    assert r"Mean rank & 2.12 & 3.12 & 3.50 & \textbf{1.25} &  \\" in text


def test_which_way_is_better():
    assert all(map(lower_is_better, ["loss", "train_loss", "error", "rmse", "seconds", "mae"]))
    scorers = ["auc", "neg_log_loss", "test_neg_mean_squared_error", "mine.pinball_loss"]
    assert not any(map(lower_is_better, scorers))


def test_ranks_follow_demsar():
    scores = pd.concat([SCORES.add_suffix(copy, axis="index") for copy in "123"])
    section = rank_section("t", rank_methods(Table("t", []), lines(scores=scores)))
    assert "| Mean rank | 1.38 | 2.12 | 2.50  |" in section.text
    assert f"p = {scipy.stats.friedmanchisquare(*scores.to_numpy().T).pvalue:.2g}." in section.text
    assert f"difference is {2.343 * np.sqrt(3 * 4 / (6 * 12)):.2f}." in section.text  # his Table 5
    assert "a_1 (1.38)" in [text.get_text() for text in section.figure.axes[0].texts]


@pytest.mark.parametrize(("n_sets", "p", "n_bars"), [(4, 0.12, 1), (6, 0.031, 0)])
def test_the_diagram_agrees_with_the_test_above_it(n_sets, p, n_bars):
    """A wins on every set, so p = 2 / 2**n_sets. Nemenyi's test would part them on four sets."""
    scores = pd.DataFrame({"A": np.linspace(0.6, 0.9, n_sets), "B": 0.5}, [*"uvwxyz"][:n_sets])
    section = rank_section("t", rank_methods(Table("t", []), lines(scores=scores)))
    assert f"p = {p}." in section.text
    spans = [list(line.get_xdata()) for line in section.figure.axes[0].lines]
    assert spans.count([1, 2]) == n_bars


def test_overlapping_splits_are_ranked_with_no_p_value_and_one_run_not_at_all():
    text = ranks_text(as_splits(lines("error").query("column != 'b'")))
    assert text.startswith("Over 4 splits; 1 is best.")
    assert "| Mean rank | 1.25  | 1.75 |" in text
    assert "p =" not in text + ranks_text(lines().assign(data="the same set"))
    assert rank_methods(Table("t", []), lines().query("row == 'w'")) is None


@pytest.mark.parametrize("n_sets", [1, 2])
def test_a_failed_run_does_not_reverse_the_winner(n_sets):
    """A wins on every split, but lacks the easiest."""
    scores = pd.DataFrame({"A": [0.91, 0.61, 0.51, 0.41], "B": [0.9, 0.6, 0.5, 0.4]}, [*"wxyz"])
    one_set = as_splits(lines(scores=scores))[1:]
    runs = pd.concat([one_set.assign(row=f"set {n}", data=n) for n in range(n_sets)])
    table = Table("t", [], mean=True)
    assert rank_methods(table, runs).mean_ranks.to_dict() == {"A": 1, "B": 2}
    cells = runs.drop_duplicates(["row", "column"])
    header, *rows = score_grid(table, cells, runs, {})
    for row in rows:
        assert [name.ours for name, entry in zip(header, row, strict=True) if entry.is_best] == [
            "A"
        ]


def test_different_scores_never_share_an_axis():
    figure = draw_table(Table("t", []), lines(np.repeat(["accuracy", "r2"], 6)))
    assert [axes.get_xlabel() for axes in figure.axes] == ["accuracy", "accuracy", "r2", "r2"]
    assert not figure.legends


def test_curves_are_means_for_as_long_as_all_runs_go():
    histories = [
        {"epoch": [1, 2, 3], "train_loss": [4, 2, 1]},
        {"epoch": [1, 2], "train_loss": [2, 1]},
        {},
    ]
    runs = pd.DataFrame({"row": "w", "column": [*"aab"], "history": histories})
    (line,) = draw_curves(Table("t", []), runs).axes[0].lines
    assert line.get_xydata().tolist() == [[1, 3], [2, 1.5]]


def test_a_default_search_has_different_draws_and_ends_with_its_space():
    draws = default_search({"model_name": "hhcart"}, 20)
    assert sorted(draw["model.max_depth"] for draw in draws) == list(range(2, 13))


def test_elo_expects_as_many_wins_as_each_method_has():
    errors = published_errors()
    assert set(errors.index) == {name for names in SETS.values() for name in names}
    ratings = elo_ratings(errors)
    assert ratings[ANCHOR] == 1000
    for method in errors.columns[::9]:
        expected = len(errors) * sum(1 / (1 + 10 ** ((ratings - ratings[method]) / 400)))
        wins = errors.gt(errors[method], axis=0) + errors.eq(errors[method], axis=0) / 2
        assert expected == pytest.approx(wins.to_numpy().sum(), abs=0.01)
