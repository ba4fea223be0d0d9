"""A few rows, read cell by cell, against the same rows read column by column."""

import dataclasses
import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import pytest

from tabtree.data.encoding.tables import TableEncoder
from tests.helpers import assert_trees_equal

N_ROWS = 40
TRAIN = pd.DataFrame(
    {
        "size": np.where(np.arange(N_ROWS) % 5, np.arange(N_ROWS) / 3, np.nan),
        "share": [f"{row}%" for row in range(N_ROWS)],
        "weight": [f"{row} kg" for row in range(N_ROWS)],
        "town": ["Oslo", "Rome", "NA", "7"] * 10,
        "grade": pd.Categorical([1, 2, 3, 4] * 10),
        "sold": pd.date_range("2023-01-01", periods=N_ROWS, freq="247h"),
    }
)
NOON = pd.Timestamp("2023-05-06 12:00:30.25")
CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, "", "?", "NA", True, 2, 2.0, 2.5, 7, np.float32(0.1), np.inf),
    *(2**60, decimal.Decimal("2.5"), 1j, [1], pd.Timedelta("2h"), "2", "2,5", "12%", "3 kg"),
    *("Rome", " rome", "Paris", NOON, NOON.tz_localize("Asia/Tokyo"), NOON.as_unit("s")),
    *(datetime.date(2023, 5, 6), NOON.to_period("D"), "2023-05-06", "2023-05-06T12:30"),
    *("2023-05-06 12:30:05", "2023-02-30", "2023-05-06 24:00", "13.05.2023"),
]


def outcome(encoder, rows):
    """What a reader gives: the arrays or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = encoder.encode(rows)
        except (ValueError, TypeError, OverflowError) as error:
            result = repr(error)
    return result, [str(warning.message) for warning in caught]


def assert_both_agree(encoder, rows, monkeypatch):
    by_cell = outcome(encoder, rows)
    with monkeypatch.context() as patch:
        patch.setattr(TableEncoder, "_read_plain_cells", lambda self, inputs: None)
        assert_trees_equal(by_cell, outcome(encoder, rows))


@pytest.mark.parametrize("name", TRAIN.columns)
def test_any_cell_gives_the_same_values_or_message(name, monkeypatch):
    encoder = TableEncoder.fit(TRAIN[[name]], "standard")
    encoder = dataclasses.replace(encoder, from_file=True)
    for cell in CELLS:
        for dtype in (None, object):
            frame = pd.DataFrame({name: pd.Series([cell], dtype=dtype)})
            assert_both_agree(encoder, frame, monkeypatch)


def test_any_shape_of_table_gives_the_same_values_or_message(monkeypatch):
    train = TRAIN[["size", "town", "grade", "sold"]]
    encoder, rows = TableEncoder.fit(train, "ranks", flag_missing=True), train[:6]
    for table in (
        rows,
        rows.to_numpy(),
        rows.convert_dtypes(),
        rows.convert_dtypes(dtype_backend="pyarrow"),
        rows[rows.columns[::-1]].assign(more=1),
        rows.rename(columns=str.upper),
        rows.set_axis(range(4), axis=1),
        rows.drop(columns="town"),
        rows.assign(town="Paris"),
        pd.concat([rows, rows["size"]], axis=1),
        rows.to_numpy()[:, :3],
    ):
        assert_both_agree(encoder, table, monkeypatch)


def test_a_usual_row_is_not_read_column_by_column(monkeypatch):
    train = TRAIN[["size", "grade", "sold"]].assign(town=["Oslo", "Rome"] * 20)
    encoder = TableEncoder.fit(train, "quantile", flag_missing=True)
    expected = encoder.encode(train)
    monkeypatch.delattr(TableEncoder, "_read_columns")
    for table in (train, train.astype({"sold": str})):
        for row in range(N_ROWS):
            encoded = encoder.encode(table[row : row + 1])
            assert_trees_equal(encoded, {name: a[row : row + 1] for name, a in expected.items()})
