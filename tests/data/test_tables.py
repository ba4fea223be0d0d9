import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import QuantileTransformer

from tabtree.data.encoding.design_matrix import DesignMatrix
from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError


def encode(train, later=None, scaling="standard"):
    encoder = TableEncoder.fit(pd.DataFrame(train), scaling)
    return encoder.encode(pd.DataFrame(train if later is None else later))


@pytest.mark.parametrize("seed", range(3))
def test_quantile_scaling_equals_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    columns = [generator.lognormal(size=1500), generator.integers(0, 5, 1500)]
    # With a row for each quantile, scikit-learn's versions agree on where the quantiles lie.
    train, later = np.split(np.stack(columns, axis=1), [1000])
    expected = QuantileTransformer(output_distribution="normal").fit(train).transform(later)
    np.testing.assert_allclose(encode(train, later, "quantile")["numeric"], expected, atol=5e-3)


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
@pytest.mark.parametrize("column", [1.7e15 + np.arange(50), 1e-12 * np.arange(50)])
def test_close_values_stay_apart(column, scaling):
    assert (np.diff(encode({"t": column}, scaling=scaling)["numeric"][:, 0]) > 0).all()


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, "", " ", "?"])
def test_every_kind_of_missing_value_gets_the_training_median(missing):
    column = pd.Series([1, "2", missing, 9.0], dtype=object)
    assert encode({"a": column}, scaling="raw")["numeric"][:, 0].tolist() == [1, 2, 2, 9]


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
def test_columns_with_no_information_stay_zero(scaling):
    train = {"constant": [0.1] * 3, "empty": [np.nan] * 3, "one_missing": [5, np.nan, 5]}
    later = {"constant": [7.0], "empty": [3.0], "one_missing": [np.nan]}
    assert not encode(train, later, scaling)["numeric"].any()


def test_categories_are_encoded_by_value():
    train = {"n": pd.Categorical([2, 5, 7]), "t": pd.Categorical(["b", "a", "B"])}
    later = {"n": [7.0, "2.0", 3, None], "t": pd.Categorical(["a", "new", None, "B"])}
    assert encode(train)["categorical"].tolist() == [[1, 3], [2, 2], [3, 1]]
    assert encode(train, later)["categorical"].tolist() == [[3, 2], [1, 0], [0, 0], [0, 1]]


def test_text_categories_that_look_like_one_number_stay_apart():
    assert encode({"zip": pd.Categorical(["01", "1"])})["categorical"].tolist() == [[1], [2]]


def test_bool_nullable_and_date_dtypes_are_numeric():
    days = ["2020-01-01", None, "2020-01-03"]
    frame = {
        "bool": [True, False, True],
        "nullable": pd.array([1, None, 3], "Int64"),
        "stamp": pd.to_datetime(days),
        "zoned": pd.to_datetime(days).tz_localize("Asia/Tokyo"),
        "date": [datetime.date(2020, 1, 1), None, datetime.date(2020, 1, 3)],
        "span": pd.to_timedelta([1, None, 3], unit="D"),
    }
    encoded = encode(frame)["numeric"]
    np.testing.assert_allclose(encoded[:, 1:6].T, [[-1, 0, 1]] * 5, atol=1e-6)
    np.testing.assert_array_equal(encode(frame, {**frame, "stamp": days})["numeric"], encoded)


def test_identifiers_are_left_out_and_need_not_come_back():
    frame = pd.DataFrame({"id": [f"row {i}" for i in range(40)], "x": range(40)})
    with pytest.warns(UserWarning, match="'id'"):
        encoder = TableEncoder.fit(frame, "raw")
    assert encoder.encode(frame[["x"]])["numeric"].shape == (40, 1)


def test_every_repeated_category_has_its_code_however_many_there_are():
    shops = [f"shop {number}" for number in range(5000)]
    codes = encode({"c": [*shops, *shops, "seen once"]})["categorical"][:, 0]
    assert sorted(codes[:5000]) == list(range(1, 5001))
    assert codes[-1] == 0


def test_the_one_hot_matrix_of_many_categories_grows_with_the_rows_alone():
    numbers = np.arange(2400)
    frame = pd.DataFrame({"x": numbers, "shop": pd.Categorical(numbers % 1200)})
    frame["kind"] = np.where(numbers % 7, "a", "b")
    design = DesignMatrix.of(TableEncoder.fit(frame, "standard"))
    assert design.scaled(frame).nnz == 3 * len(frame)
    matrix = pd.DataFrame(design.in_units(frame).toarray(), columns=design.names)
    np.testing.assert_allclose(matrix["x"], numbers, atol=1e-3)
    np.testing.assert_array_equal(matrix["[shop is 1150]"], frame["shop"] == 1150)
    np.testing.assert_array_equal(matrix["[kind is b]"], frame["kind"] == "b")


def test_columns_are_matched_by_name():
    frame = pd.DataFrame({"a": [1, 2], "b": [30, 40]})
    encoder = TableEncoder.fit(frame, "raw")
    for same in (frame[["b", "a"]].assign(target=0), frame.to_numpy()):
        assert encoder.encode(same)["numeric"].tolist() == [[1, 30], [2, 40]]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (pd.DataFrame({"a": [1]}), "lacks these columns: 'b'"),
        (np.ones((1, 3)), "3 columns"),
        (np.ones(2), "rows and columns"),
        (pd.DataFrame({"a": [1], "b": [np.inf]}), "'b' holds infinity"),
        (pd.DataFrame({"a": [1e30], "b": [1]}), "'a' holds infinity or values too large"),
        (pd.DataFrame({"a": ["many"], "b": [1]}), "'a' should hold numbers.*'many'"),
        (pd.DataFrame({"a": [pd.Timestamp(0)], "b": [1]}), "'a' should hold numbers"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "b", "b"]), "name 'b'"),
    ],
)
def test_bad_tables_are_named(later, message):
    encoder = TableEncoder.fit(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "standard")
    with pytest.raises(InputError, match=message):
        encoder.encode(later)


@pytest.mark.parametrize("scaling", ["raw", "standard", "quantile"])
@pytest.mark.parametrize("values", [[1], [0], [0, 1], [1, 2, 3]])
def test_missing_values_never_hide_behind_a_repeated_value(values, scaling):
    encoded = encode({"a": [*values, np.nan] * 5}, scaling=scaling)["numeric"]
    assert len(np.unique(encoded)) == len(values) + 1


def test_text_is_read_as_a_file_is():
    text = {
        "day": ["31.01.2024", "01.02.2024", None],
        "price": ["$1,200.50", "(3)", "n/a"],
        "wait": ["0 days 00:01:00", "1 days 00:00:00", None],
    }
    typed = {
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", None]),
        "price": [1200.5, -3, None],
        "wait": pd.to_timedelta([60, 86400, None], "s").astype("duration[s][pyarrow]"),
    }
    expected = encode(typed, scaling="raw")["numeric"]
    for train, later in ((text, text), (text, typed), (typed, text)):
        np.testing.assert_array_equal(encode(train, later, "raw")["numeric"], expected)
    # The date's weekday and month come last: a Wednesday in January, and the day after it.
    assert expected[:2, 1:].tolist() == [[1200.5, 60, 2, 1], [-3, 86400, 3, 2]]


@pytest.mark.parametrize(
    ("train", "later"),
    [(["False", "True", "Unknown"], [False, True]), (["01", "2.50", "x", "y"], [1, 2.5])],
)
def test_categories_survive_another_typing_by_pandas(train, later):
    assert encode({"c": train}, {"c": later})["categorical"].tolist() == [[1], [2]]


def test_a_column_of_mostly_unknown_categories_is_warned_of():
    with pytest.warns(UserWarning, match=r"'c' holds categories .* 'x', in 3 rows"):
        encode({"c": ["a", "b"]}, {"c": ["x", "y", "y", "a"]})
