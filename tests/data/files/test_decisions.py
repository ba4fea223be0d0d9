"""What is decided about a column holds at prediction. What is ambiguous is said."""

import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.reader import ColumnReader
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.files import table_file
from tabtree.data.files.for_predicting import read_for_predicting
from tabtree.data.files.source import Source
from tabtree.errors import InputError
from tests.data.files.helpers import for_fit, rows_to_predict, with_column, written


def saved_encoder(loaded):
    return TableEncoder.from_state(*TableEncoder.fit(loaded.inputs, "raw").state())


def later_value(tmp_path, training, cell, **options):
    loaded = for_fit(written(tmp_path, with_column(training, ";")), **options)
    encoder, text = saved_encoder(loaded), f"v;w\n{cell};1\n"
    read = encoder.encode(rows_to_predict(written(tmp_path, text), encoder, loaded.notes))
    in_python = encoder.encode(pd.read_csv(io.StringIO(text), sep=";", dtype={"v": str}))
    np.testing.assert_array_equal(in_python["numeric"], read["numeric"])
    return read["numeric"][0, 0]


@pytest.mark.parametrize(
    ("training", "options", "cell", "value"),
    [
        (["1.100", "2.200"], {"decimal": ","}, "1.100", 1100),
        (["1.100", "2,5"], {}, "3.125", 3125),
        (["1.5", "2.25"], {}, "3,125", 3125),
        (["1,5", "2,25"], {}, "3,125", 3.125),
        (["25/01/1970", "01/02/1970"], {}, "02/01/1970", 86400),
        (["01/25/1970", "01/02/1970"], {}, "01/02/1970", 86400),
        (["25/01/70", "01/02/70"], {"first_year": 1950}, "02/01/70", 86400),
        (["12%", "50%"], {}, "25%", 0.25),
        (["$ -", "$ 1.50"], {}, "($640.00)", -640),
        (["₹10", "₹40"], {}, "₹70", 70),
        (["10 EUR", "40 EUR"], {}, "70 EUR", 70),
        (["0 days 00:01:00", "1 days 00:00:00"], {}, "0 days 01:00:00", 3600),
        (["5 kg", "7 kg"], {}, "500 g", 0.5),
        (["5 kg", "7 kg"], {}, "6", 6),
        (["09:00:00", "12:30:00"], {}, "0:30", 1800),
        (["$5K", "$7M"], {}, "900 USD", 900),
        (["2.440 €", "950 €"], {}, "1.001 €", 1001),
        (["Jan-70", "Feb-70"], {}, "1970-01-02", 86400),
        (["1", "3", "5", "unknown"], {"missing": ("unknown",)}, "unknown", 3),
        (["1", "3", "5", "-999"], {"missing": ("-999",)}, "-999.0", 3),
    ],
)
def test_prediction_reads_a_cell_as_training_would(training, options, cell, value, tmp_path):
    assert later_value(tmp_path, training, cell, **options) == value


@pytest.mark.parametrize(
    ("training", "cell"),
    [(["12%", "50%"], "12"), (["$5", "$7"], "6 €"), (["5kg", "7kg"], "6 cm"), (["5", "7"], "6%")],
)
def test_a_unit_that_cannot_be_converted_to_trainings_is_refused(training, cell, tmp_path):
    with pytest.raises(InputError, match=f"line 2 .* 'v' holds '{cell}', which is not a number"):
        later_value(tmp_path, training, cell)


def test_a_stored_column_takes_each_cell_at_its_face_value():
    stored = Column.from_json({"name": "v", "kind": "number", "form": ".", "unit": "%"})
    cells = Cells.of(pd.DataFrame({"v": ["12%", "12", "€5", "2 days"]}), ["v"])
    with pytest.warns(UserWarning, match="older model converts none"):
        assert ColumnReader().conform(cells, [stored])["v"].tolist() == [0.12, 12, 5, 172_800]
    with pytest.raises(InputError, match="'5 kg'"):
        ColumnReader().conform(
            Cells.of(pd.DataFrame({"v": ["5 kg"]}), ["v"]), [Column("v", "number")]
        )


def test_a_workbooks_fractions_and_percentages_in_text_agree(tmp_path):
    pd.DataFrame({"v": [0.125, 1], "y": ["a", "b"]}).to_excel(tmp_path / "t.xlsx", index=False)
    paths = [tmp_path / "t.xlsx", written(tmp_path, "v,y\n12.5%,a\n100%,b\n")]
    for training, later in (paths, paths[::-1]):
        loaded = for_fit(training)
        assert rows_to_predict(later, saved_encoder(loaded), loaded.notes)["v"].tolist() == [
            0.125,
            1,
        ]


def test_a_later_file_is_in_trainings_code_page(tmp_path):
    text = with_column(["Москва", "Казань", "Омск", "м"] * 5)
    loaded = for_fit(written(tmp_path, text.encode("cp1251")))
    later, encoder = written(tmp_path, "v,w\nм,1\n".encode("cp1251")), saved_encoder(loaded)
    assert rows_to_predict(later, encoder, loaded.notes)["v"].tolist() == ["м"]

    # The notes of a stored model name no encoding, and its categories are in Windows-1252.
    stored = for_fit(written(tmp_path, text.encode("cp1251"), "old.csv"), encoding="cp1252")
    del stored.notes["encoding"]
    assert rows_to_predict(later, saved_encoder(stored), stored.notes)["v"].tolist() == ["ì"]


@pytest.mark.parametrize(
    ("training", "later", "codes"),
    [
        (["Paris", "New York"], ["PARIS", "new  york"], [2, 1]),
        (["Paris", "paris", "Rome"], ["PARIS", "paris", "ROME"], [0, 3, 2]),
    ],
)
def test_case_matters_only_where_training_told_it_apart(training, later, codes, tmp_path):
    (column,) = saved_encoder(for_fit(written(tmp_path, with_column(training * 2)))).categorical
    assert column.codes(pd.Series(later))[0].tolist() == codes


def test_what_pandas_has_lost_is_named(tmp_path):
    path = written(tmp_path, with_column(["1.100", "2.250", "950"]))
    with pytest.raises(InputError, match=r"1\.100 meant 1100"):
        saved_encoder(for_fit(path)).encode(pd.read_csv(path))
    path = written(tmp_path, with_column(["NA", "None", "some"]))
    with pytest.warns(UserWarning, match="keep_default_na=False"):
        saved_encoder(for_fit(path)).encode(pd.read_csv(path))


def test_a_target_of_codes(tmp_path):
    path = written(tmp_path, "v,y\n" + "".join(f"{n}.5,{n % 20:03d}\n" for n in range(100)))
    assert (for_fit(path).task, for_fit(path).targets[7]) == ("classification", "007")
    assert for_fit(path, choices={"task": "regression"}).targets[7] == 7


def test_labels_that_are_one_number_stay_apart(tmp_path):
    path = written(tmp_path, with_column(["1.1", "1.10", "1.2"] * 4))
    assert set(for_fit(path, "v", {"task": "classification"}).targets) == {"1.1", "1.10", "1.2"}


HEAD, TOTAL = "region,sales,y\n", ",465,1162.5\n"
BODY = "".join(f"r{n % 5},{n},{n * 2.5}\n" for n in range(1, 31))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (HEAD + "Total" + TOTAL + BODY, (2,)),
        (HEAD + BODY + "Total" + TOTAL + "Average,15.5,38.75\n", (32, 33)),
        (HEAD + BODY + "Total" + TOTAL + "Source: ERP,,\n", (32, 33)),
        (HEAD + BODY + TOTAL, (32,)),
    ],
)
def test_totals_are_refused_until_they_are_skipped(text, lines, tmp_path):
    with pytest.raises(InputError, match=f"totals.* --skip-lines {lines[0]}"):
        for_fit(path := written(tmp_path, text))
    assert len(for_fit(path, skip_lines=lines).targets) == 30


def test_a_header_of_numbers_needs_a_flag(tmp_path):
    rows = "".join(f"0.{n},0.{n + 3},0.5,{'ab'[n % 2]}\n" for n in range(30))
    with pytest.raises(InputError, match=r"header of numbers.* --header or --no-header"):
        for_fit(path := written(tmp_path, "400,402,404,label\n" + rows), "last")
    assert len(for_fit(path, "last", header=True).targets) == 30


def test_prediction_minds_only_the_columns_that_it_uses(tmp_path):
    loaded = for_fit(written(tmp_path, with_column(["Total", "Shell", "Esso"] * 10)))
    path = written(tmp_path, "v,w,note,note\nShell,2,x,y\nTotal,2,x,y\n")
    read = rows_to_predict(path, saved_encoder(loaded), loaded.notes)
    assert read["v"].tolist() == ["Shell", "Total"]


@pytest.mark.parametrize("cell", ['"Best" one', "x" * 140_000, '5" disk'])
def test_awkward_text_is_one_cell(cell, tmp_path):
    loaded = for_fit(written(tmp_path, with_column([cell, "ok"] * 15, "\t")))
    assert (len(loaded.targets), loaded.inputs["v"].nunique()) == (30, 2)


def test_a_workbooks_typed_cells_keep_their_values(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["v", "mixed", "text", "y"])
    for n in range(30):
        book.active.append([1.125 + n, "2,5" if n % 2 else 1.125, f"{n},5", "ab"[n % 2]])
    book.save(tmp_path / "t.xlsx")
    read = for_fit(tmp_path / "t.xlsx").inputs
    assert read[["v", "mixed", "text"]][:2].to_numpy().tolist() == [
        [1.125, 1.125, 0.5],
        [2.125, 2.5, 1.5],
    ]


@pytest.mark.parametrize(
    ("rows", "encoding"),
    [
        ("20/04/15,é\n20/04/16,b\n", "utf-16"),
        ("20/04/15\té\n20/04/16\tb\n", "utf-8-sig"),
        ("20/04/15,é % note\r20/04/16,b\r", "utf-8"),
    ],
)
def test_arff_follows_its_declared_date_format(rows, encoding, tmp_path):
    text = "@relation r\n@attribute v date 'yy/MM/dd'\n@attribute y {é,b}\n@data\n" + rows
    loaded = for_fit(written(tmp_path, text.encode(encoding), "t.arff"))
    assert (loaded.inputs["v"].iloc[0].date(), loaded.targets[0]) == (
        datetime.date(2020, 4, 15),
        "é",
    )


def test_libsvm(tmp_path):
    loaded = for_fit(written(tmp_path, "1 1:0.5 3:2\n-1 2:4 # a note\n1 3:1\n", "t.txt"), None)
    assert (loaded.inputs[:2].tolist(), loaded.targets.tolist()) == (
        [[0.5, 0, 2], [0, 4, 0]],
        [1, -1, 1],
    )
    encoder, later = saved_encoder(loaded), Source(written(tmp_path, "0 1:7 9:1\n0 2:1\n"))
    with pytest.warns(UserWarning, match="1 values .* training did not see"):
        (part,) = read_for_predicting(later, encoder, loaded.notes)
    assert encoder.encode(part.inputs)["numeric"].tolist() == [[7, 0, 0], [0, 1, 0]]


def test_a_parquet_file_is_refused_by_its_footer(tmp_path, monkeypatch):
    chunks = table_file.TableFile.chunks

    def first_chunk_only(*arguments):
        yield next(chunks(*arguments))

    monkeypatch.setattr(table_file, "MAX_CELLS", 100)
    monkeypatch.setattr(table_file, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(table_file.TableFile, "chunks", first_chunk_only)
    pd.DataFrame({"v": range(51), "y": 0}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="more than 100 cells"):
        for_fit(tmp_path / "t.parquet")
