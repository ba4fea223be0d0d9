import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.data.encoding import calendar
from tabtree.data.examples import Examples, checked
from tabtree.data.holdout import folds, one_fold, protocols
from tabtree.errors import InputError
from tabtree.models import lcn


def all_folds(examples, seed):
    return [one_fold(examples, 0.2, True, seed), *folds(examples, 4, True, seed)]


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_together_and_the_future_never_trains(seed):
    generator = np.random.default_rng(seed)
    targets, values = (
        generator.integers(2, size=90),
        generator.integers(generator.integers(5, 60), size=90),
    )
    for train, held in (every_fold := all_folds(Examples(None, targets, groups=values), seed)):
        assert sorted([*train, *held]) == list(range(90))
        assert not set(values[train]) & set(values[held])
    assert sorted(np.concatenate([held for _, held in every_fold[1:]])) == list(range(90))
    for train, held in all_folds(Examples(None, targets, order=values), seed):
        assert values[train].max() < values[held].min()
        assert len(train) == (values < values[held].min()).sum()


@pytest.mark.parametrize("seed", range(10))
def test_a_share_counts_rows_however_unequal_the_groups_or_moments(seed):
    sizes = np.random.default_rng(seed).permutation([300, *[4] * 25, *[20] * 5])
    values = np.repeat(np.arange(len(sizes)), sizes)
    by_group = Examples(None, np.zeros(500), groups=values)
    assert 90 <= len(one_fold(by_group, 0.2, False, seed)[1]) <= 110
    smallest, *_, largest_of_the_rest, largest = sorted(
        len(held) for _, held in folds(by_group, 4, False, seed)
    )
    assert (largest, largest_of_the_rest - smallest <= 20) == (300, True)
    in_time = Examples(None, np.zeros(500), order=np.repeat([0, 1, 2], [10, 400, 90]))
    assert len(one_fold(in_time, 0.2, False, seed)[1]) == 90


@pytest.mark.parametrize("seed", range(10))
def test_every_class_keeps_a_group_to_train_on(seed):
    groups = np.arange(100) // 10
    examples = Examples(None, np.where(groups < 4, groups, 4), groups=groups)
    train, held = one_fold(examples, 0.3, True, seed)
    assert (set(examples.targets[train]), len(held)) == (set(range(5)), 30)


def test_a_runs_three_parts_follow_the_groups_or_the_order():
    values = np.random.default_rng(0).permutation(200) // 5
    by_group = protocols(Examples(None, np.zeros(200), groups=values), False)
    for name, sizes in {"random": [140, 20, 40], "ten_folds": [160, 20, 20]}.items():
        split = by_group[name](3)
        assert list(map(len, split)) == sizes
        assert sum(len(set(values[rows])) for rows in split) == 40
    split = protocols(Examples(None, np.zeros(200), order=values), False)["latest"](0)
    ranges = [(values[rows].min(), values[rows].max()) for rows in split]
    assert ranges == [(0, 27), (28, 31), (32, 39)]


DAYS = pd.Series(pd.to_datetime(["2024-10-01", "2023-12-31", "2024-09-01"]))


@pytest.mark.parametrize(
    "order",
    [
        DAYS.dt.date,
        list(DAYS.dt.date),
        DAYS.astype("category"),
        DAYS.dt.to_period("M"),
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS - DAYS.min(),
        [datetime.time(hour) for hour in (10, 1, 9)],
        [Decimal(10), Decimal(1), Decimal(9)],
        pd.Categorical(["late", "early", "mid"], ["early", "mid", "late"], ordered=True),
    ],
)
def test_an_order_is_any_kind_of_date_or_number(order):
    assert checked(Examples(np.eye(3), np.arange(3), order=order)).order.tolist() == [2, 0, 1]


@pytest.mark.parametrize("n_bags", [1, 3])
@pytest.mark.parametrize("role", ["groups", "order_by"])
def test_an_estimators_inner_rows_follow_them(role, n_bags, monkeypatch):
    seen, fit = [], lcn.fit
    monkeypatch.setattr(lcn, "fit", lambda *args: seen.append(args[1]) or fit(*args))
    values = np.random.default_rng(0).integers(30, size=300)
    column = [f"g{n}" for n in values] if role == "groups" else pd.to_datetime(values, unit="D")
    tabtree.LCNRegressor(depth=2, epochs=1, n_bags=n_bags).fit(
        values[:, None], values, **{role: column}
    )
    refits = seen[n_bags:]
    assert len(refits) == (0 if role == "groups" and n_bags > 1 else n_bags)
    assert all(len(problem.train.targets) == 300 for problem in refits)
    for problem in seen[:n_bags]:
        train, held = (set(rows.targets[:, 0]) for rows in (problem.train, problem.validation))
        assert max(train) < min(held) if role == "order_by" else not train & held


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"groups": [1, 2]}, r"shape \(2,\)"),
        ({"groups": ["a", None, "b"]}, "missing in 1 of 3 rows"),
        ({"order": [datetime.date(2024, 1, 1), 2, 3]}, "cannot be compared"),
        ({"order": ["9/1", "10/1", "11/1"]}, "not as text"),
        ({"order": [1, 2, 3], "groups": [1, 2, 3]}, "not by both"),
        ({"order": [5, 5, 5]}, "one value only"),
        ({"groups": [5, 5, 5]}, "needs 2 of them, not 1"),
    ],
)
def test_mistakes_are_named(roles, message):
    with pytest.raises(InputError, match=message):
        one_fold(checked(Examples(np.eye(3), np.arange(3), **roles)), 0.3, False, 0)


def test_a_dates_parts_are_the_calendars():
    seconds = np.random.default_rng(0).integers(-9 * 10**9, 9 * 10**9, 20_000)
    dates = pd.to_datetime(seconds, unit="s")
    for part, of in calendar.PARTS.items():
        np.testing.assert_array_equal(
            of(seconds.astype(float), np), getattr(dates, part.replace("weekday", "day_of_week"))
        )
