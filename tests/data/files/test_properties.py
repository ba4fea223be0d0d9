"""Hypothesis, with fixed seeds. TABTREE_FUZZ=N draws N new examples for each test instead."""

import contextlib
import datetime
import gzip
import io
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError
from tests.data.files.helpers import for_fit, rows_to_predict, written

N_FUZZED = int(os.environ.get("TABTREE_FUZZ", 0))


def seeded(n_examples):
    return settings(
        max_examples=N_FUZZED or n_examples,
        derandomize=not N_FUZZED,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


WORDS = st.text(st.sampled_from("ab Zé色,;'\"%\\{\n"), max_size=5).map(lambda text: f"w{text}d")
CELLS = {
    "float64": st.floats(-1e12, 1e12).map(lambda x: float(f"{x:.12g}")),
    "Int64": st.integers(-(10**12), 10**12),
    "boolean": st.booleans(),
    "datetime64[s]": st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2150, 1, 1)),
    "timedelta64[s]": st.integers(0, 10**7).map(lambda n: datetime.timedelta(seconds=n)),
    "str": WORDS,
}


@st.composite
def frames(draw):
    n_rows, columns = draw(st.integers(2, 6)), {}
    for place, dtype in enumerate(
        draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    ):
        rest = st.lists(st.none() | CELLS[dtype], min_size=n_rows - 1, max_size=n_rows - 1)
        cells = [draw(CELLS[dtype]), *draw(rest)]
        if dtype.startswith("datetime"):
            cells = [cell and cell.replace(microsecond=0) for cell in cells]
        columns[f"c{place}"] = pd.Series(cells, dtype=dtype)
    return pd.DataFrame(columns | {"y": (["u", "v"] * 3)[:n_rows]})


def as_workbook(frame, engine="openpyxl"):
    spans = {name: own.astype(str) for name, own in frame.select_dtypes("timedelta").items()}
    frame.assign(**spans).to_excel(content := io.BytesIO(), index=False, engine=engine)
    return content.getvalue()


def as_arff(frame):
    def cell(value):
        if isinstance(value, str):
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
        return "?" if pd.isna(value) else f"'{value}'"

    kinds = {"f": "numeric", "i": "integer", "M": "date 'yyyy-MM-dd HH:mm:ss'"}
    lines = [f"@attribute {n} {kinds.get(own.kind, 'string')}" for n, own in frame.dtypes.items()]
    rows = (",".join(map(cell, row)) for row in frame.astype(object).to_numpy())
    return "\n".join([*lines, "@data", *rows])


# Each gives the content, and any flags that a user would need.
FORMS = {
    "t.csv": lambda f: (f.to_csv(index=False), {}),
    "t.tsv": lambda f: (f.to_csv(index=False, sep="\t").encode("utf-16"), {}),
    "quoted.csv": lambda f: (f.to_csv(index=False, quoting=1, lineterminator="\r\n"), {}),
    "t.csv.gz": lambda f: (gzip.compress(f.to_csv(index=False, na_rep="?").encode(), mtime=0), {}),
    "german.csv": lambda f: (
        f.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"),
        {"decimal": ",", "dates": "day-first"},
    ),
    "t.parquet": lambda f: (f.to_parquet(), {}),
    "t.xlsx": lambda f: (as_workbook(f), {}),
    "t.arff": lambda f: (as_arff(f), {}),
}


@pytest.mark.parametrize("name", FORMS)
@seeded(12)
@given(frame=frames())
def test_any_frame_in_any_form_gives_the_same_inputs(name, frame, tmp_path):
    content, flags = FORMS[name](frame)
    path, features = written(tmp_path, content, name), frame.drop(columns="y")
    expected = TableEncoder.fit(features, "raw").encode(features)
    loaded = for_fit(path, **flags)
    encoder = TableEncoder.from_state(*TableEncoder.fit(loaded.inputs, "raw").state())
    assert loaded.targets.tolist() == frame["y"].tolist()
    for inputs in (loaded.inputs, rows_to_predict(path, encoder, loaded.notes), frame):
        for part, found in encoder.encode(inputs).items():
            np.testing.assert_allclose(found, expected[part], 1e-6)


PIECES = [
    *",;\t| \n\n\r\"'?-.%$(){}:\\\0\xa0é",
    *["y", "y,a\n", "1", "2.5", "1,234", "007", "1e400", "-inf", "NA", "True", "Total", "١٢"],
    *["2024-01-31", "01/02/24", "31 Jan 2024", "99/99/9999", "0001-01-01", " 10:20", "+25:00"],
    *["1 days 02:00:00", "1 1:2 ", "@attribute y ", "date 'yy/MM'", "real\n", "@data\n", "sep="],
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
GRIDS = st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), max_size=12).map(
    lambda cells: "a,y\n" + "".join(f"{cell},{n % 2}\n" for n, cell in enumerate(cells))
)


@st.composite
def damaged_files(draw):
    name = draw(st.sampled_from(list(FORMS)))
    content, _ = FORMS[name](draw(frames()))
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, 6000)) % len(content)
        piece = draw(st.binary(max_size=3) | st.sampled_from(PIECES).map(str.encode))
        content[start : start + draw(st.integers(0, 3))] = piece
    return name, bytes(content)


NAMES = st.sampled_from(["t.csv", "t.arff"])


@seeded(150)
@given(
    file=damaged_files() | st.tuples(NAMES, TEXTS | st.binary()) | st.tuples(st.just("t"), GRIDS),
    target=st.sampled_from(["y", "last", "0"]),
)
def test_any_file_gives_a_result_or_an_input_error(file, target, tmp_path):
    path = written(tmp_path, file[1], file[0])
    with (
        contextlib.suppress(InputError),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        loaded = for_fit(path, target)
        encoder = TableEncoder.fit(loaded.inputs, "standard") if "columns" in loaded.notes else None
        if encoder is not None:
            found = encoder.encode(rows_to_predict(path, encoder, loaded.notes))
            assert np.isfinite(found["numeric"]).all()
            assert len(found["numeric"]) >= len(loaded.targets)
