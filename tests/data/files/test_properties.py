"""Random tables and random damage, with fixed seeds. TABTREE_FUZZ=N draws N examples of each."""

import contextlib
import csv
import datetime
import gzip
import io
import json
import os
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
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
    spans = {name: column.astype(str) for name, column in frame.select_dtypes("timedelta").items()}
    frame.assign(**spans).to_excel(content := io.BytesIO(), index=False, engine=engine)
    return content.getvalue()


def as_json_lines(frame):
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return "\n".join(json.dumps(row, default=str) for row in rows)


def as_arff(frame):
    def cell(value):
        if isinstance(value, str):
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
        return "?" if pd.isna(value) else f"'{value}'"

    kinds = {"f": "numeric", "i": "integer", "M": "date 'yyyy-MM-dd HH:mm:ss'"}
    lines = [
        f"@attribute {n} {kinds.get(column.kind, 'string')}" for n, column in frame.dtypes.items()
    ]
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
    "t.jsonl": lambda f: (as_json_lines(f), {}),
    "t.arff": lambda f: (as_arff(f), {}),
}


@pytest.mark.parametrize("name", FORMS)
@seeded(12)
@given(frame=frames())
def test_any_frame_in_any_form_gives_the_same_inputs(name, frame, tmp_path):
    content, flags = FORMS[name](frame)
    path, features = written(tmp_path, content, name), frame.drop(columns="y")
    expected = TableEncoder.fit(features, "raw").encode(features)
    try:
        loaded = for_fit(path, **flags)
    except InputError as error:
        assume("--skip-lines" not in str(error))  # a drawn row may well be the sum of the others
        raise
    encoder = TableEncoder.from_state(*TableEncoder.fit(loaded.inputs, "raw").state())
    assert loaded.targets.tolist() == frame["y"].tolist()
    for inputs in (loaded.inputs, rows_to_predict(path, encoder, loaded.notes), frame):
        for part, encoded in encoder.encode(inputs).items():
            np.testing.assert_allclose(encoded, expected[part], 1e-6)


class Style(NamedTuple):
    """How people in one place write a table."""

    separator: str
    decimal: str
    thousands: str
    dates: tuple[str, ...]
    money: str
    encoding: str
    words: tuple[str, ...]


STYLES = [
    Style(
        ",", ".", ",", ("%m/%d/%Y", "%b %d, %Y", "%m/%d/%y"), "${}", "utf-8", ("Ohio", "Troy, NY")
    ),
    Style(",", ".", ",", ("%d/%m/%Y", "%d-%b-%y"), "£{}", "cp1252", ("Leeds", "St Ives", 'a "b"')),
    Style(";", ",", ".", ("%d.%m.%Y", "%d.%m.%y"), "{} €", "cp1252", ("Köln", "München", "Gießen")),
    Style(";", ",", "\xa0", ("%d/%m/%Y",), "{}\xa0€", "utf-8-sig", ("Orléans", "Besançon")),
    Style(";", ".", "'", ("%d.%m.%Y",), "CHF {}", "utf-16", ("Zürich", "Genève")),
    Style(";", ",", " ", ("%Y-%m-%d",), "{} zł", "cp1250", ("Łódź", "Wrocław", "Gdańsk")),
    Style("\t", ",", " ", ("%d.%m.%Y",), "{} руб.", "cp1251", ("Москва", "Казань", "Омск")),
    Style(",", ".", ",", ("%Y/%m/%d", "%Y年%m月%d日"), "{}円", "cp932", ("東京", "さいたま")),
    Style("|", ",", ".", ("%d-%m-%Y", "%d%b%Y"), "R$ {}", "utf-8", ("São Paulo", "Belém")),
]


def random_column(generator, style, n_rows):
    """Returns a column's values, and its cells as this style writes them."""
    kind = generator.choice(["number", "date", "word", "code"], p=[0.5, 0.2, 0.15, 0.15])
    if kind == "word":
        values = generator.choice(style.words, n_rows).tolist()
        return values, values
    if kind == "code":
        values = generator.choice(["01234", "1234", "90210", "00501"], n_rows).tolist()
        values[0] = "01234"
        return values, values
    if kind == "date":
        days = pd.Timestamp("1975") + pd.to_timedelta(generator.integers(20_000, size=n_rows), "D")
        time = generator.choice(["", " %H:%M", " %I:%M:%S %p"])
        days += pd.to_timedelta(generator.integers(1440, size=n_rows) * bool(time), "min")
        return days.tolist(), days.strftime(generator.choice(style.dates) + time).tolist()
    decimals, size = generator.choice([0, 1, 2, 4]), 10 ** generator.integers(2, 8)
    values = generator.uniform(-size * generator.integers(2), size, n_rows).round(decimals)
    values[:2] = 950, 2440  # so that whole numbers show what their mark means
    marks = {ord("."): style.decimal, ord(","): generator.choice([style.thousands, ""])}
    unit = generator.choice(["{}", "{}", style.money, "{}kg", "{} months", "{} %"])
    negative = generator.choice(["-{}", "({})"])
    cells = [unit.format(f"{abs(value):,.{decimals}f}".translate(marks)) for value in values]
    cells = [negative.format(c) if value < 0 else c for value, c in zip(values, cells, strict=True)]
    for row in generator.integers(2, n_rows, 3):
        values[row], cells[row] = np.nan, generator.choice(["", "NA", "n/a", "-"])
    return (values / (100 if "%" in unit else 1)).tolist(), cells


@pytest.mark.parametrize("seed", range(N_FUZZED or 36))
def test_random_tables_in_local_styles_are_read_back(seed, tmp_path):
    generator, style = np.random.default_rng(seed), STYLES[seed % len(STYLES)]
    n_rows = generator.integers(30, 60)
    columns = {f"c{n}": random_column(generator, style, n_rows) for n in range(4)}
    labels = generator.choice(style.words, n_rows).tolist()
    text = pd.DataFrame(
        {name: cells for name, (_, cells) in columns.items()} | {"y": labels}
    ).to_csv(
        sep=style.separator,
        index=False,
        quoting=int(generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=generator.choice(["\n", "\r\n"]),
    )
    path = written(tmp_path, text.encode(style.encoding))
    loaded = for_fit(path)
    assert loaded.targets.tolist() == labels
    encoder = TableEncoder.from_state(*TableEncoder.fit(loaded.inputs, "raw").state())
    for frame in (loaded.inputs, rows_to_predict(path, encoder, loaded.notes)):
        for name, (values, _) in columns.items():
            is_number = isinstance(values[0], float)
            assert frame[name].tolist() == (
                pytest.approx(values, nan_ok=True) if is_number else values
            )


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


NAMES = st.sampled_from(["t.csv", "t.arff", "t.json"])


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
            encoded = encoder.encode(rows_to_predict(path, encoder, loaded.notes))
            assert np.isfinite(encoded["numeric"]).all()
            assert len(encoded["numeric"]) >= len(loaded.targets)
