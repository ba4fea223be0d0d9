"""LaTeX, ranks and figures, from scores that are made up here."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from tabtree.runs.experiment import Table, default_search
from tabtree.runs.tables.curves import draw_curves
from tabtree.runs.tables.drawing import draw_table
from tabtree.runs.tables.grid import score_grid
from tabtree.runs.tables.latex import latex_table
from tabtree.runs.tables.methods import lower_is_better
from tabtree.runs.tables.ranks import rank_section

SCORES = pd.DataFrame(
    {"a_1": [0.9, 0.8, 0.7, 0.6], "b": [0.5, 0.8, 0.6, 0.5], "c & d": [0.4, 0.3, 0.2, 0.7]},
    [*"wxyz"],
)


def lines(metric="accuracy"):
    long = SCORES.rename_axis(index="row", columns="column").stack().reset_index(name="score")
    blank = dict.fromkeys(("deviation", "published", "published_deviation"), np.nan)
    return long.assign(mean=long["score"], metric=metric, runs=1, planned=1, **blank)


@pytest.mark.parametrize(
    ("metric", "methods", "row"),
    [
        ("accuracy", "columns", r"x & \textbf{0.8} & \textbf{0.8} & 0.3 \\"),
        ("rmse", "columns", r"x & 0.8 & 0.8 & \textbf{0.3} \\"),
        ("accuracy", "rows", r"x & 0.8 & \textbf{0.8} & 0.3 \\"),
        ("accuracy", None, r"x & 0.8 & 0.8 & 0.3 \\"),
        ("accuracy", "columns", r"Mean of 4 & \textbf{0.8} & 0.6 & 0.4 \\"),
    ],
)
def test_latex_has_the_best_in_bold(metric, methods, row):
    table = Table("50% of R²", [], "Mean" in row, digits=1, methods=methods)
    text = latex_table(table, score_grid(table, lines(metric), {}))
    assert row in text.splitlines()
    assert r" & a\_1 & b & c \& d \\" in text
    assert r"50\% of R" in text
    assert text.isascii()


def test_which_way_is_better():
    assert all(map(lower_is_better, ["loss", "train_loss", "error", "rmse", "seconds"]))
    assert not any(map(lower_is_better, ["auc", "neg_log_loss", "test_neg_mean_squared_error"]))


def test_ranks_follow_demsar():
    section = rank_section(Table("t", []), lines())
    assert "| Mean rank | 1.38 | 2.12 | 2.50  |" in section.text
    assert f"p = {scipy.stats.friedmanchisquare(*SCORES.to_numpy().T).pvalue:.2g}." in section.text
    assert f"difference is {2.343 * np.sqrt(3 * 4 / (6 * 4)):.2f}." in section.text  # his Table 5
    assert "a_1 (1.38)" in [text.get_text() for text in section.figure.axes[0].texts]


def test_one_set_is_ranked_over_its_repeats_and_one_run_not_at_all():
    two = lines("error").assign(row="only").query("column != 'b'")
    text = rank_section(Table("t", []), two).text
    assert text.startswith("Over 4 repeats; 1 is best. Wilcoxon")
    assert "| Mean rank | 1.25  | 1.75 |" in text
    assert rank_section(Table("t", []), lines().query("row == 'w'")) is None


def test_different_scores_never_share_an_axis():
    figure = draw_table(Table("t", []), lines(np.repeat(["accuracy", "r2"], 6)))
    assert [axes.get_xlabel() for axes in figure.axes] == ["accuracy", "accuracy", "r2", "r2"]
    assert not figure.legends


def test_curves_are_means_for_as_long_as_all_runs_go(tmp_path):
    for name, losses in {"0": [4, 2, 1], "1": [2, 1], "2": []}.items():
        (tmp_path / name).mkdir()
        records = (json.dumps({"epoch": n, "train_loss": own}) for n, own in enumerate(losses, 1))
        (tmp_path / name / "metrics.jsonl").write_text("\n".join(records))
    runs = pd.DataFrame({"row": "w", "column": [*"aab"], "folder": sorted(tmp_path.iterdir())})
    (line,) = draw_curves(Table("t", []), runs).axes[0].lines
    assert line.get_xydata().tolist() == [[1, 3], [2, 1.5]]


def test_a_default_search_has_different_draws_and_ends_with_its_space():
    draws = default_search({"model_name": "hhcart"}, 20)
    assert sorted(own["model.max_depth"] for own in draws) == list(range(2, 13))
