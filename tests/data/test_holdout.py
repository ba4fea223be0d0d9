import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.data.encoding import calendar
from tabtree.data.examples import Examples, checked
from tabtree.data.holdout import folds, one_fold
from tabtree.errors import InputError
from tabtree.models import lcn


def all_cuts(examples, seed):
    return [one_fold(examples, 0.2, True, seed), *folds(examples, 4, True, seed)]


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_together_and_the_future_never_trains(seed):
    generator = np.random.default_rng(seed)
    targets, values = (
        generator.integers(2, size=90),
        generator.integers(generator.integers(5, 60), size=90),
    )
    for train, held in (cuts := all_cuts(Examples(None, targets, groups=values), seed)):
        assert sorted([*train, *held]) == list(range(90))
        assert not set(values[train]) & set(values[held])
    assert sorted(np.concatenate([held for _, held in cuts[1:]])) == list(range(90))
    for train, held in all_cuts(Examples(None, targets, order=values), seed):
        assert values[train].max() < values[held].min()
        assert len(train) == (values < values[held].min()).sum()


@pytest.mark.parametrize("n_bags", [1, 3])
@pytest.mark.parametrize("role", ["groups", "order_by"])
def test_an_estimators_inner_rows_follow_them(role, n_bags, monkeypatch):
    seen, fit = [], lcn.fit
    monkeypatch.setattr(lcn, "fit", lambda *own: seen.append(own[1]) or fit(*own))
    values = np.random.default_rng(0).integers(30, size=300)
    given = [f"g{own}" for own in values] if role == "groups" else pd.to_datetime(values, unit="D")
    tabtree.LCNRegressor(depth=2, epochs=1, n_bags=n_bags).fit(
        values[:, None], values, **{role: given}
    )
    assert len(seen) == n_bags
    for problem in seen:
        train, held = (set(rows.targets[:, 0]) for rows in (problem.train, problem.validation))
        assert max(train) < min(held) if role == "order_by" else not train & held


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": [1, 2]}, r"shape \(2,\)"),
        ({"groups": ["a", None, "b"]}, "1 of 3 rows have a gap"),
        ({"order": ["9/1", "10/1", "11/1"]}, "not as text"),
        ({"order": [1, 2, 3], "groups": [1, 2, 3]}, "not by both"),
        ({"order": [5, 5, 5]}, "one value only"),
        ({"groups": [5, 5, 5]}, "needs 2 of them, not 1"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(InputError, match=message):
        one_fold(checked(Examples(np.eye(3), np.arange(3), **given)), 0.3, False, 0)


def test_a_dates_parts_are_the_calendars():
    seconds = np.random.default_rng(0).integers(-9 * 10**9, 9 * 10**9, 20_000)
    dates = pd.to_datetime(seconds, unit="s")
    for part, of in calendar.PARTS.items():
        np.testing.assert_array_equal(
            of(seconds.astype(float), np), getattr(dates, part.replace("weekday", "day_of_week"))
        )
