import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tabtree
from tabtree.errors import InputError
from tabtree.explain import shapley
from tests.helpers import FIXTURES, tiny_data, trained_tiny

GENERATOR = np.random.default_rng(0)
SMALL = {"n_trees": 16, "n_forests": 2, "depth": 2, "n_bags": 2, "epochs": 15, "random_state": 0}


def table(n_numbers):
    frame = pd.DataFrame(GENERATOR.normal(size=(400, n_numbers))).add_prefix("x")
    frame.insert(1, "town", GENERATOR.choice(list("abcdefghijkl"), 400))
    frame.loc[::9, "x1"] = np.nan
    return frame, (10 + 3 * frame["x0"] * (1 + (frame["town"] < "g")) - frame["x2"]).to_numpy()


def by_every_order(predict, row, background):
    """The definition: the mean over orders of what each column adds."""
    columns = list(background)
    subsets = [s for n in range(len(columns) + 1) for s in itertools.combinations(columns, n)]
    mixed = pd.concat(
        [background.assign(**{name: row[name] for name in subset}) for subset in subsets]
    )
    worth = dict(
        zip(
            map(frozenset, subsets),
            predict(mixed).reshape(len(subsets), -1).mean(axis=1),
            strict=True,
        )
    )
    added = [
        {
            name: worth[frozenset(order[: n + 1])] - worth[frozenset(order[:n])]
            for n, name in enumerate(order)
        }
        for order in itertools.permutations(columns)
    ]
    return pd.DataFrame(added).mean()[columns]


@pytest.mark.parametrize(("n_numbers", "tolerance"), [(3, 1e-4), (6, 0.1)])
def test_they_are_shapley_values_in_the_users_columns_and_units(n_numbers, tolerance):
    frame, targets = table(n_numbers)
    model = tabtree.GroveRegressor(**SMALL).fit(frame, targets)
    parts = model.attributions(frame[:3], background=frame[-32:])
    assert list(parts.feature_names) == list(frame)
    np.testing.assert_allclose(parts.base_values, model.predict(frame[-32:]).mean(), rtol=1e-5)
    np.testing.assert_allclose(
        parts.values.sum(1) + parts.base_values, model.predict(frame[:3]), 1e-5
    )
    for row in range(3):
        expected = by_every_order(model.predict, frame.iloc[row], frame[-32:])
        np.testing.assert_allclose(parts.values[row], expected, atol=tolerance)
    alone = model.attributions(frame[2:3], background=frame[-32:])
    np.testing.assert_allclose(alone.values[0], parts.values[2], atol=1e-5)


@pytest.mark.parametrize("name", ["dofen", "lcn", "sbn", "dndf", "cart"])
def test_every_models_add_up_to_its_probabilities_also_in_an_old_file(name):
    rows = tiny_data(name).test.inputs[:2]
    for model in (trained_tiny(name), tabtree.load(FIXTURES / f"format_1/{name}.safetensors")):
        parts, expected = shapley.attributions(model, rows), model.predict_proba(rows)
        expected = expected[:, 1] if expected.shape[1] == 2 else expected
        np.testing.assert_allclose(
            parts.values.sum(axis=1) + parts.base_values, expected, atol=1e-5
        )


def test_a_sparse_rows_zeros_get_nothing():
    rows = scipy.sparse.random_array((80, 50), density=0.2, rng=0, format="csr")
    model = tabtree.LCNRegressor(variant="alcn", depth=2, epochs=3, random_state=0)
    model.fit(rows, rows.sum(axis=1))
    parts = model.attributions(rows[:4])
    np.testing.assert_array_equal(np.abs(parts.values) > 1e-7, rows[:4].toarray() != 0)
    np.testing.assert_allclose(
        parts.values.sum(1) + parts.base_values, model.predict(rows[:4]), 1e-4
    )


def test_a_dates_parts_count_as_their_column_and_a_left_out_one_gets_nothing():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(GENERATOR.integers(900, size=400), "D")
    frame = pd.DataFrame(
        {"id": [f"r{n}" for n in range(400)], "day": days, "x": np.arange(400) % 3}
    )
    with pytest.warns(UserWarning, match="'id'"):
        model = tabtree.GroveClassifier(**SMALL).fit(frame, days.day_of_week >= 5)
    assert model.score(frame, days.day_of_week >= 5) > 0.98
    assert model.model_.feature_names == ["day", "x", "weekday(day)", "month(day)"]
    assert model.feature_importances_[1] > 0.9
    values = model.attributions(frame[:40]).values
    assert not values[:, 0].any()
    np.testing.assert_array_equal(values[:, 1] > 0, days[:40].day_of_week >= 5)


def test_a_noisy_category_with_rare_values_does_not_outrank_the_number_that_matters():
    frame = pd.DataFrame({"x": GENERATOR.exponential(size=600), "kind": "usual"})
    frame.loc[:23, "kind"] = np.tile(list("abcdef"), 4)
    targets = frame["x"] + 4 * (frame["kind"] != "usual")
    shares = tabtree.GroveRegressor(**SMALL).fit(frame, targets).feature_importances_
    # Two draws of x differ by 1 on average, and two of `kind` by 4 × 2 × 0.04 × 0.96.
    assert shares[0] == pytest.approx(1 / 1.31, abs=0.1)


def test_the_saved_background_is_no_training_row():
    frame, targets = table(8)
    model = tabtree.LCNRegressor(depth=2, epochs=1).fit(frame, targets).model_
    rows = model.encoder.encode(frame)["numeric"]
    assert (model.background["numeric"][:, None] == rows).sum(axis=2).max() <= 4


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning", "ignore::FutureWarning"
)
def test_shaps_plots_take_them():
    shap = pytest.importorskip("shap")
    matplotlib.use("agg")
    frame, targets = table(3)
    parts = tabtree.GroveClassifier(**SMALL).fit(frame, targets > 10).attributions(frame[:30])
    for plot, plotted in (("bar", parts), ("beeswarm", parts), ("waterfall", parts[0])):
        axes = getattr(shap.plots, plot)(plotted, show=False)
        assert any("town" in label.get_text() for label in axes.figure.axes[0].get_yticklabels())
        matplotlib.pyplot.close("all")


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning", "ignore::FutureWarning"
)
@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:shap")  # it compares with NaN
def test_shaps_scatter_plot_takes_every_kind_of_column_with_missing_values():
    shap = pytest.importorskip("shap")
    matplotlib.use("agg")
    numbers = pd.Series(np.arange(60) % 4)
    frame = pd.DataFrame(
        {
            "count": numbers.astype("Int64"),
            "flag": (numbers > 1).astype("boolean"),
            "colour": numbers.map(dict(enumerate(["red", "blue", "4", "green"]))),
            "band": pd.cut(numbers, 2),
            "day": pd.to_datetime(numbers, unit="D"),
        }
    ).mask(pd.Series(np.arange(60) % 7 == 0), axis=0)
    model = tabtree.LCNRegressor(depth=2, epochs=1, random_state=0).fit(frame, numbers)
    attributions = model.attributions(frame[:16])
    assert attributions.data[:2, 2].tolist() == ["(missing)", "blue"]
    for name in frame:
        shap.plots.scatter(attributions[:, name], color=attributions[:, "count"], show=False)
        assert matplotlib.pyplot.gcf().axes[0].get_xlabel() == name
        matplotlib.pyplot.close("all")


def test_graphs_are_refused():
    with pytest.raises(InputError, match="`explain` weighs vertices"):
        trained_tiny("treeg").attributions(tiny_data("treeg").test.inputs)


def test_seventy_columns_are_not_tried_in_every_subset():
    """2⁷⁰ is 0 in NumPy's integers, which would pass for few."""
    rows = GENERATOR.normal(size=(200, 70))
    model = tabtree.LCNRegressor(depth=2, epochs=1, random_state=0).fit(rows, rows[:, 0])
    parts = shapley.attributions(model.model_, rows[:1])
    total = parts.values.sum(axis=1) + parts.base_values
    np.testing.assert_allclose(total, model.predict(rows[:1]), atol=1e-4)
