"""The columns that are made from categories, against pandas' groups."""

import jax
import numpy as np
import pandas as pd
import pytest

from tabtree.data.encoding import category_pairs
from tabtree.data.encoding.category_pairs import CategoryPairs
from tabtree.data.encoding.category_statistics import CategoryStatistics
from tabtree.data.encoding.layout import Layout
from tabtree.data.encoding.target_means import (
    PRIOR_ROWS,
    FoldedTargets,
    useful_pairs,
)


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def folded(targets, weights=None, blocks=None):
    weights = np.ones(len(targets)) if weights is None else weights
    return FoldedTargets.of(targets[:, None], weights, np.random.default_rng(1), blocks)


def as_inputs(codes):
    codes = np.int32(codes).reshape(len(codes), -1)
    return {"numeric": np.full((len(codes), 1), 3, "f"), "categorical": codes}


def learned(codes, targets, pairs=()):
    """Returns the statistics, and the expanded training rows."""
    inputs = as_inputs(codes)
    layout = Layout(1, tuple(inputs["categorical"].max(axis=0) + 1))
    statistics, expanded = CategoryStatistics.of(inputs, layout, 1, pairs).learn(inputs, targets)
    return statistics, expanded["numeric"]


def applied(statistics, codes):
    return statistics.apply(as_inputs(codes))["numeric"]


def test_the_columns_are_flags_a_frequency_and_a_shrunk_mean(generator):
    codes = np.repeat(np.arange(1, 11), np.arange(40, 0, -4))
    statistics, _ = learned(codes, folded(targets := generator.normal(size=len(codes))))
    by_code = pd.Series(targets).groupby(codes)
    counts, sums = by_code.transform("size"), by_code.transform("sum")
    flags = codes[:, None] == np.arange(1, 9)
    expected = [np.full(len(codes), 3), flags, np.log1p(counts), sums / (counts + PRIOR_ROWS)]
    np.testing.assert_allclose(applied(statistics, codes), np.column_stack(expected), atol=1e-6)


def test_a_pairs_mean_is_that_of_the_other_folds_and_needs_two_rows(generator):
    codes, weights = generator.integers(12, size=(300, 2)), generator.integers(3, size=300)
    targets = folded(generator.normal(size=300), weights)
    statistics, for_training = learned(codes, targets, [(0, 1)])

    def mean(combination, among):
        rows = among & (codes == combination).all(axis=1) & (weights > 0)
        total = weights[rows] @ targets.axes[rows, 0]
        return total / (weights[rows].sum() + PRIOR_ROWS) if rows.sum() > 1 else 0

    expected = [
        mean(row, targets.folds != fold) for row, fold in zip(codes, targets.folds, strict=True)
    ]
    np.testing.assert_allclose(for_training[:, -1], expected, atol=1e-6)
    every = np.indices((12, 12)).reshape(2, -1).T
    expected = [mean(row, True) for row in every]
    np.testing.assert_allclose(applied(statistics, every)[:, -1], expected, atol=1e-6)


def test_a_combination_of_one_row_is_not_stored():
    pairs = CategoryPairs.of(np.array([[1, 2], [2, 1], [1, 2], [2, 2]]), (3, 3), [(0, 1)])
    assert pairs.keys[:-1].tolist() == [1 * 3 + 2]


def test_a_training_rows_mean_target_does_not_hold_its_own(generator):
    codes, targets = generator.integers(500, size=2000), generator.normal(size=2000)
    statistics, for_training = learned(codes, folded(targets))
    assert np.corrcoef(applied(statistics, codes)[:, -1], targets)[0, 1] > 0.4
    assert abs(np.corrcoef(for_training[:, -1], targets)[0, 1]) < 0.08


def test_a_pair_that_names_the_group_is_neither_chosen_nor_learned(generator):
    groups = np.arange(400).repeat(5)
    codes, targets = np.column_stack(np.divmod(groups, 20)), generator.normal(size=400)[groups]
    assert useful_pairs(codes, (20, 20), folded(targets), generator) == [(0, 1)]
    by_group = folded(targets, blocks=groups)
    assert useful_pairs(codes, (20, 20), by_group, generator) == []
    statistics, for_training = learned(codes, by_group, [(0, 1)])
    assert not for_training[:, -1].any()
    assert not applied(statistics, codes)[:, -1].any()


def test_only_a_pair_that_interacts_is_useful(generator):
    codes = generator.integers(15, size=(4000, 5))
    targets = generator.normal(size=(5, 15))[np.arange(5), codes].sum(axis=1)
    targets += generator.normal(size=(15, 15))[codes[:, 1], codes[:, 3]]
    assert useful_pairs(codes, [15] * 5, folded(targets - targets.mean()), generator) == [(1, 3)]


@pytest.mark.parametrize("n_rows", [2, 37, 600])
def test_traced_rows_and_stored_arrays_give_the_same_columns(generator, n_rows):
    codes = np.vstack([generator.integers(14, size=(n_rows, 3)), [[13] * 3]])
    targets = folded(generator.normal(size=len(codes)))
    statistics, _ = learned(codes, targets, [(1, 2), (0, 1), (0, 2)])
    every = np.indices((14, 14, 14)).reshape(3, -1).T
    stored = CategoryStatistics.from_arrays(statistics.arrays())
    traced = jax.jit(CategoryStatistics.apply)(stored, as_inputs(every))
    np.testing.assert_array_equal(traced["numeric"], applied(statistics, every))


def test_a_pair_without_room_is_left_out(monkeypatch):
    codes = np.indices((4, 4, 2, 2)).reshape(4, -1).T
    assert CategoryPairs.of(codes, (50_000, 50_000, 2, 2), [(0, 1)]) is None
    monkeypatch.setattr(category_pairs, "_MAX_COMBINATIONS", 20)
    pairs = CategoryPairs.of(codes, (4, 4, 2, 2), [(0, 1), (0, 2), (2, 3)])
    assert (pairs.columns.tolist(), pairs.cardinalities.tolist()) == ([[0, 1], [2, 3]], [17, 5])
