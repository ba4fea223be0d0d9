"""One table, saved and typed in many ways. Each gives the same values, or names its fault."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.files import delimited, table_file
from tabtree.errors import InputError
from tests.data.files.helpers import for_fit, rows_to_predict, written

generator = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "city": generator.choice(["Zürich", "NA", "Rome, NY"], 30),
        "income": generator.uniform(-9000, 9000, 30).round(2),
        "joined": pd.date_range("2024-01-05", periods=30, freq="3D"),
        "kids": pd.array([1, None, *generator.integers(4, size=28)], "Int64"),
        "member": generator.random(30) < 0.5,
        "y": generator.choice(["yes", "Yes", "no"], 30),
    }
)
ENCODER = TableEncoder.fit(TABLE.drop(columns="y"), "standard")
NOTES = {"columns": list(TABLE), "target": "y", "header": True}
CLEAN = TABLE.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def incomes(form, **options):
    return csv(TABLE.assign(income=TABLE["income"].map(form)), **options)


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def for_predict(path, encoder=ENCODER, notes=NOTES, **options):
    return encoder.encode(rows_to_predict(path, encoder, notes, **options))


def assert_reads_as_clean(path, target="y", **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        loaded, predicted = for_fit(path, target, **options), for_predict(path, **options)
    assert loaded.targets.tolist() == TABLE["y"].tolist()
    encoder = TableEncoder.fit(loaded.inputs, "standard")
    assert [c.categories for c in encoder.categorical] == [ENCODER.categorical[0].categories]
    for encoded in (encoder.encode(loaded.inputs), predicted):
        for name, expected in ENCODER.encode(TABLE).items():
            np.testing.assert_allclose(encoded[name], expected, atol=1e-6)


SAME = {
    "clean": CLEAN,
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "decimal commas": csv(sep=";", decimal=","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "CRLF": csv(lineterminator="\r\n"),
    "CR": csv(lineterminator="\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2 -1": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"t.csv": CLEAN, "__MACOSX/._t.csv": "x"}),
    "R's row names": HEADER + "".join(f'\n"{n}",{r}' for n, r in enumerate(BODY.splitlines(), 1)),
    "shuffled index": TABLE.set_axis(generator.permutation(30)).to_csv(),
    "all quoted": csv(quoting=1),
    "spaces after commas": csv(sep=";").replace("Rome, NY", '"Rome, NY"').replace(";", ", "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n", 3) + ",,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Sales report\nExported,2024-01-01\n\n" + CLEAN,
    "padded title": "y,,,,,\n,Money,,Family,,\n" + CLEAN,
    "sep line": "sep=;\n" + csv(sep=";"),
    "header case": HEADER.upper().replace(",", " ,") + "\n" + BODY,
    "column order": csv(TABLE.iloc[:, ::-1]),
    "pandas index": TABLE.to_csv(),
    "question marks": csv(na_rep="?"),
    "n/a": csv(na_rep="n/a"),
    "TRUE": CLEAN.replace("True", "TRUE").replace("False", "false"),
    "exponents": incomes("{:.6e}".format),
    "thousands": incomes("{:,}".format),
    "thousands points": incomes(lambda x: f"{x:_}".replace(".", ",").replace("_", "."), sep=";"),
    "thousands spaces": incomes(lambda x: f"{x:_}".replace(".", ",").replace("_", "\xa0")),
    "accounts": incomes(lambda x: f"(${-x})" if x < 0 else f"${x}"),
    "minus sign": incomes(lambda x: str(x).replace("-", "−")),
    "percent": incomes(lambda x: f"{100 * x:.0f}%"),
    "day first": csv(date_format="%d.%m.%Y"),
    "month first": csv(date_format="%m/%d/%y %H:%M"),
    "month name": csv(date_format="%d %b %Y"),
    "year slashes": csv(date_format="%Y/%m/%d"),
    "Parquet": TABLE.set_axis(range(60, 0, -2)).sample(frac=1).sort_index()[::-1].to_parquet(),
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_files_values(variant, tmp_path):
    assert_reads_as_clean(written(tmp_path, SAME[variant]))


@pytest.mark.parametrize("target", ["last", "-1", "5", "x5"])
def test_no_header(target, tmp_path):
    assert_reads_as_clean(written(tmp_path, "A title\n" + BODY), target)


def test_arff_with_padded_values(tmp_path):
    types = ["{Zürich,NA,'Rome, NY'}", "real", "date", "integer", "string", "{yes, Yes, no}"]
    lines = [f"@attribute {name} {kind}" for name, kind in zip(TABLE, types, strict=True)]
    body = csv(header=False, na_rep="?", sep=";").replace("Rome, NY", "'Rome, NY'")
    content = "\n".join([*lines, "@data", body.replace(";", " , ")])
    assert_reads_as_clean(written(tmp_path, content, "t.ARFF"))


def test_workbooks(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_reads_as_clean(path)
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book["data"])["C5"] = "=1+1"
    book.save(path)
    with pytest.raises(InputError, match="--sheet: data, data Copy"):
        for_fit(path)
    assert_reads_as_clean(path, sheet="data")
    with pytest.raises(InputError, match="formulas with no saved results, as in row 5"):
        for_fit(path, sheet="data Copy")


@pytest.mark.parametrize("suffix", ["ods", "xls"])
def test_other_workbooks(suffix, tmp_path):
    if suffix == "ods":
        TABLE.to_excel(tmp_path / "t.ods", index=False)
    else:
        sheet = (book := xlwt.Workbook()).add_sheet("data")
        date = xlwt.easyxf(num_format_str="D-MMM-YY")
        for row, cells in enumerate([list(TABLE), *TABLE.astype(object).to_numpy()]):
            for place, cell in ((p, c) for p, c in enumerate(cells) if not pd.isna(c)):
                sheet.write(row, place, cell, *[date] * isinstance(cell, pd.Timestamp))
        book.save(tmp_path / "t.xls")
    assert_reads_as_clean(tmp_path / f"t.{suffix}")


FIRST_INCOME = str(TABLE["income"][0])
FAULTS = {
    "is empty": "",
    "but no rows": HEADER,
    "Line 2 .* units": f"{HEADER}\n,EUR,,,,\n{BODY}",
    "Line 32 .* totals": CLEAN + "Total,5,,,,\n",
    "Line 32 .* repeats the header": CLEAN + CLEAN,
    "Line 32 .* has 2 fields": CLEAN + "NA,12",
    "Line 32 .* has 7 fields": CLEAN + "Rome,NY,1,2024-01-01,1,True,no",
    "Line 32 .* quotation": CLEAN + '"NA,1,2024-01-01,1,True,no',
    "line 2 .* 'income' holds '#DIV/0!'": CLEAN.replace(FIRST_INCOME, "#DIV/0!"),
    "line 2 .* 'income' holds '1,5'": CLEAN.replace(FIRST_INCOME, '"1,5"'),
    "line 2 .* 'joined' holds '2024-13-05'": CLEAN.replace("2024-01-05", "2024-13-05"),
    "two ways. Give --dates": csv(TABLE.assign(joined="01/02/2024")),
    "'1,234', which can be read in two ways. Give --decimal": incomes(lambda x: "1,234"),
    "'1.234', which can be read in two ways. Give --decimal": incomes(lambda x: "1.234", sep=";"),
    "more than one column is named city": csv(pd.concat([TABLE, TABLE["city"]], axis=1)),
    "truncated": gzip.compress(CLEAN.encode())[:-20],
    "must hold one file, not 2": zipped({"a.csv": CLEAN, "b.csv": CLEAN}),
    "not a table": bytes(range(256)) * 8,
    "not a readable Parquet": TABLE.to_parquet()[:-9],
    "truncated or damaged": b"PK\x03\x04 and no more",
}


@pytest.mark.parametrize("message", FAULTS)
@pytest.mark.parametrize("read", [for_fit, for_predict])
def test_faults_are_named(read, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, FAULTS[message]))


def test_flags_settle_what_is_ambiguous(tmp_path):
    path = written(tmp_path, "a;when;y\n1.234;01/02/2024;да\n950;02/02/2024;нет".encode("cp1251"))
    for decimal, dates, number, month in (
        (",", "day-first", 1234, 2),
        (".", "month-first", 1.234, 1),
    ):
        loaded = for_fit(path, encoding="cp1251", decimal=decimal, dates=dates)
        assert (loaded.inputs["a"].iloc[0], loaded.inputs["when"].iloc[0].month) == (number, month)
        assert loaded.targets.tolist() == ["да", "нет"]


def test_the_saved_schema_decides_each_columns_type(tmp_path):
    frame = pd.DataFrame({"code": ["007", "7", "x"], "level": pd.Categorical([1, 2, 2.5])})
    encoder = TableEncoder.fit(frame, "standard")
    path = written(tmp_path, "level,extra,code\n2.0,a,007\n2.5,b,7\n9,c,7\n")
    with pytest.warns(UserWarning, match="'level' .* did not see"):
        encoded = for_predict(path, encoder, {})
    assert encoded["categorical"].tolist() == [[1, 2], [2, 3], [2, 0]]
    with pytest.raises(InputError, match="lacks these columns: 'level'"):
        for_predict(written(tmp_path, "code,other\n7,1\n"), encoder, {})


def test_a_missing_value_in_a_table_of_one_column_is_a_row(tmp_path):
    frame = pd.DataFrame({"a": [1, None, 5]})
    encoded = for_predict(written(tmp_path, csv(frame)), TableEncoder.fit(frame, "raw"), {})
    assert encoded["numeric"].ravel().tolist() == [1, 3, 5]


def test_a_value_that_equals_the_targets_name_is_no_header(tmp_path):
    loaded = for_fit(written(tmp_path, ",y,z\n1,y,y\n2,n,y\n3,n,n\n"))
    assert loaded.targets.tolist() == ["y", "n", "n"]


def test_chunks_keep_every_row_and_what_earlier_ones_settled(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_LETTERS", 500)
    path = written(tmp_path, "a;b\n1,5;0\n" + "1.000;1\n" * 600)
    encoder = TableEncoder.fit(pd.DataFrame({"a": [0.0]}), "raw")
    assert for_predict(path, encoder, {})["numeric"].ravel().tolist() == [1.5] + [1000] * 600
    monkeypatch.setattr(table_file, "MAX_CELLS", 600)
    with pytest.raises(InputError, match="more than 600 cells"):
        for_fit(path, "b")


@pytest.mark.parametrize(
    ("cells", "task", "first"),
    [
        (["1.0", "-1", "1"] * 4, "classification", 1),
        (["007", "7"] * 6, "classification", "007"),
        (["TRUE", "FALSE"] * 6, "classification", "TRUE"),
        (["0.5", "1.5"] * 6, "classification", "0.5"),
        (["0.5", "1.5", "2"] * 4, "regression", 0.5),
        ([str(n) for n in range(3, 15)], "regression", 3.0),
    ],
)
def test_the_task_follows_from_the_target(cells, task, first, tmp_path):
    loaded = for_fit(written(tmp_path, csv(TABLE[:12].assign(y=cells))))
    assert (loaded.task, repr(loaded.targets.tolist()[0])) == (task, repr(first))


def test_identifiers_missing_targets_and_overruling(tmp_path):
    table = TABLE.assign(UserId=range(5, 35), note=[f"n{i}" for i in range(30)])
    path = written(tmp_path, csv(table.assign(y=["", "?", *TABLE["y"][2:]])))
    with pytest.warns(UserWarning, match="Left out|missing") as caught:
        assert for_fit(path).inferred["Left out"] == "UserId, note"
    assert re.search("'note'.*'UserId'.*missing in 2 of 30", str([w.message for w in caught]))
    choices = {"categorical": ["note", "kids"], "numeric": ["userid"], "ignored": ["0"]}
    with pytest.warns(UserWarning, match="missing"):
        inferred = for_fit(path, choices=choices).inferred
    assert (inferred["Categories"], inferred["Left out"]) == ("kids, note", "city")


@pytest.mark.parametrize(
    "content",
    [
        '"v" "y"\n' + "".join(f'"{n}" {n * n}.5 "{"ab"[n % 2]}"\n' for n in range(4)),
        "# v y\n" + "".join(f"{n * n}.5 {n % 2}\n" for n in range(4)),
        pd.DataFrame({"v": [0.5, 1.5, 4.5, 9.5], "y": [*"abab"]}, [*"klmn"]).to_json(),
        pd.DataFrame({"v": [0.5, 1.5, 4.5, 9.5], "y": [*"abab"]}, [*"klmn"]).T.to_json(),
    ],
    ids=["write.table", "savetxt", "JSON by column", "JSON by row"],
)
def test_tables_as_r_numpy_and_pandas_write_them(content, tmp_path):
    assert for_fit(written(tmp_path, content)).inputs["v"].tolist() == [0.5, 1.5, 4.5, 9.5]


@pytest.mark.parametrize(("name", "encoding"), [("heat", "utf-8"), ("°C at 5 µg", "cp1252")])
def test_ascii_is_no_code_page_and_a_symbol_joins_no_letter(name, encoding, tmp_path):
    loaded = for_fit(written(tmp_path, f"{name},y\n1,a\n2,b\n4,a\n".encode(encoding)))
    assert (list(loaded.inputs), loaded.notes["encoding"]) == ([name], encoding)
