"""No row of data is lost or moved, and no other row is trained on."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table, text

from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.files import delimited
from tabtree.data.files.for_fitting import read_labels
from tabtree.data.files.source import Source
from tabtree.data.files.training_data import Choices
from tabtree.data.files.tu_files import read_tu
from tabtree.errors import InputError
from tests.data.files.helpers import for_fit, rows_to_predict, with_column, written


def sales(generator, n_rows):
    return pd.DataFrame(
        {
            "units": generator.integers(5, 90, n_rows),
            "staff": generator.integers(1, 9, n_rows),
            "y": generator.uniform(1, 50, n_rows).round(1),
        }
    )


def report(sizes, summarise, columns, seed, on_top=False):
    """Returns a table with a summary of each block, and the lines of those summaries."""
    generator, parts = np.random.default_rng(seed), []
    for number, size in enumerate(sizes):
        block = sales(generator, size)[columns]
        summary = summarise(block).round(2).to_frame().T.assign(region=f"Итого {number}")
        parts += [block.assign(region=f"r{number}"), summary][:: -1 if on_top else 1]
    frame = pd.concat(parts, ignore_index=True)
    return frame, (frame.index[frame["region"].str.startswith("Итого")] + 2).tolist()


ALL = ["units", "staff", "y"]
REPORTS = {
    "subtotals": ([20, 7, 90, 12], pd.DataFrame.sum, ALL),
    "subtotals of one column": ([20, 15, 30], pd.DataFrame.sum, ["y"]),
    "tiny blocks": ([1, 2, 5, 1, 3], pd.DataFrame.sum, ALL),
    "means of blocks": ([21, 13, 31], pd.DataFrame.mean, ALL),
    "a mean": ([61], pd.DataFrame.mean, ALL),
    "a total of one column": ([12], pd.DataFrame.sum, ["y"]),
    "a total of many rows": ([6000], pd.DataFrame.sum, ALL),
    "sums and a mean": ([40], lambda b: b.agg({"units": "sum", "staff": "sum", "y": "mean"}), ALL),
}


@pytest.mark.parametrize("on_top", [False, True])
@pytest.mark.parametrize("name", REPORTS)
def test_summary_rows_are_found_by_their_arithmetic(name, on_top, tmp_path):
    frame, lines = report(*REPORTS[name], seed=0, on_top=on_top)
    path = written(tmp_path, frame.to_csv(index=False))
    with pytest.raises(InputError, match=rf"--skip-lines {' '.join(map(str, lines))}\.$"):
        for_fit(path)
    assert len(for_fit(path, skip_lines=tuple(lines)).targets) == sum(REPORTS[name][0])


def test_a_grand_total_is_found_with_its_subtotals(tmp_path):
    frame, lines = report([9, 8, 7], pd.DataFrame.sum, ALL, seed=1)
    frame.loc[len(frame)] = [*frame[ALL].sum() / 2, ""]
    with pytest.raises(InputError, match=rf"--skip-lines {' '.join(map(str, lines))} 29\.$"):
        for_fit(written(tmp_path, frame.round(2).to_csv(index=False)))


@pytest.mark.parametrize(
    "names", [["min", "max"], ["median", "std"], ["count", "mean", "std", "min", "median", "max"]]
)
def test_statistics_below_the_table_are_all_named(names, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (30, 3)).round(1), columns=ALL)
    path = written(tmp_path, pd.concat([frame, frame.agg(names).round(2)]).to_csv(index=False))
    lines = " ".join(map(str, range(32, 32 + len(names))))
    with pytest.raises(InputError, match=rf"--skip-lines {lines}\.$"):
        for_fit(path)


@pytest.mark.parametrize("seed", range(10))
def test_coincidences_are_not_summaries(seed, tmp_path):
    generator = np.random.default_rng(seed)
    quantity = np.array([1, 2, 3, *generator.integers(1, 4, 37)])
    frame = pd.DataFrame({"quantity": quantity, "tax": quantity * 3.99, "y": quantity * 19.95})
    for rows in (frame.round(2), sales(generator, 8), sales(generator, 300)[["staff", "y"]]):
        assert len(for_fit(written(tmp_path, rows.to_csv(index=False))).targets) == len(rows)


@pytest.mark.parametrize("second", [",Response,Response,Response", "Who?,Cycles?,Where?,Again?"])
def test_a_second_header_is_no_class(second, tmp_path):
    rows = [f"{n % 9},{'YN'[n % 2]},{'EW'[n % 3 > 0]},{'YN'[n % 5 > 1]}" for n in range(40)]
    path = written(tmp_path, "\n".join(["age,cycles,region,y", second, *rows]))
    with pytest.raises(InputError, match=r"second header .* --skip-lines 2"):
        for_fit(path)
    assert set(for_fit(path, skip_lines=(2,)).targets) == {"Y", "N"}


def test_the_answers_under_a_question_of_several_columns_are_no_row(tmp_path):
    rows = [f"{n % 9},{'Cat' * (n % 2)},{'Dog' * (n % 3 > 0)},{'YN'[n % 2]}" for n in range(40)]
    with pytest.raises(InputError, match=r"second header .* --skip-lines 2"):
        for_fit(written(tmp_path, "\n".join(["age,pets,,y", ",Cat,Dog,Response", *rows])))


@pytest.mark.parametrize("separator", [",", "\t", ", "])
@pytest.mark.parametrize("closing", [11, 40, None])
def test_a_stray_quote_swallows_no_rows(separator, closing, tmp_path):
    notes = ['"big' if n == 10 else '12"' if n == closing else "tap" for n in range(60)]
    path = written(tmp_path, with_column(notes, separator))
    with pytest.raises(InputError, match=r"Line 12 .* quotation mark .* --skip-lines 12"):
        for_fit(path)
    assert len(for_fit(path, skip_lines=(12,)).targets) == 59


@pytest.mark.parametrize("block", [40, 2**20])
def test_cells_of_several_lines_keep_their_rows_and_lines(block, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_LETTERS", block)
    notes = ["Hello, you\nbye", 'a "b"\n\nc', "plain"] * 8
    frame = pd.DataFrame({"v": notes, "y": ["a", "b"] * 12})
    inputs = for_fit(written(tmp_path, frame.to_csv(index=False))).inputs
    assert inputs["v"].tolist() == notes
    assert inputs.index[-3:].tolist() == [44, 46, 49]


@pytest.mark.parametrize("block", [8, 2**20])
def test_a_row_of_missing_values_is_predicted_in_its_place(block, tmp_path, monkeypatch):
    loaded = for_fit(written(tmp_path, with_column(range(9))))
    monkeypatch.setattr(delimited, "_BLOCK_LETTERS", block)
    later = written(tmp_path, "v,w,y\n1,0,a\n" + ",,\n" * 9 + "\n3,0,b\n,,\n,,\n")
    rows = rows_to_predict(later, TableEncoder.fit(loaded.inputs, "raw"), loaded.notes)
    np.testing.assert_array_equal(rows["v"], [1, *[np.nan] * 9, 3])
    positions, labelled = read_labels(Source(later), Choices("y"), loaded)
    assert (positions.tolist(), labelled.targets.tolist()) == ([0, 10], ["a", "b"])


def write_workbook(path, rows, merged):
    """`merged` are ranges (top, bottom, left, right), from 0. None stands for an error cell."""
    cells = [(r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell != ""]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row, column, cell in cells:
            book.active.cell(row + 1, column + 1, "#DIV/0!" if cell is None else cell)
        for top, bottom, left, right in merged:
            book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    elif path.suffix == ".xls":
        sheet = (book := xlwt.Workbook()).add_sheet("data")
        for row, column, cell in cells:
            if cell is None:
                sheet.row(row).set_cell_error(column, "#DIV/0!")
            else:
                sheet.write(row, column, cell)
        sheet.merged_ranges.extend(merged)
    else:
        book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data")
        book.spreadsheet.addElement(sheet)
        spans = {(t, left): (b - t + 1, right - left + 1) for t, b, left, right in merged}
        for row, values in enumerate(rows):
            sheet.addElement(line := table.TableRow())
            for column, cell in enumerate(values):
                height, width = spans.get((row, column), (1, 1))
                element = table.TableCell(
                    valuetype="string", numberrowsspanned=height, numbercolumnsspanned=width
                )
                element.addElement(text.P(text="#DIV/0!" if cell is None else str(cell)))
                line.addElement(element)
    book.save(str(path))


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_merged_cells_fill_their_range_and_errors_are_missing(suffix, tmp_path):
    regions = ["North", "", "", "South", "", ""]
    body = [[region, n or None, 2 * n, "ab"[n % 2]] for n, region in enumerate(regions)]
    rows = [["Report", "", "", ""], ["region", "Sizes", "", "y"], ["", "v", "w", ""], *body]
    merged = [(0, 0, 0, 3), (1, 2, 0, 0), (1, 1, 1, 2), (1, 2, 3, 3), (3, 5, 0, 0), (6, 8, 0, 0)]
    write_workbook(path := tmp_path / f"t.{suffix}", rows, merged)
    with pytest.warns(UserWarning, match="Skipped what is above line 3"):
        inputs = for_fit(path).inputs
    assert inputs["region"].tolist() == ["North"] * 3 + ["South"] * 3
    np.testing.assert_array_equal(inputs["v"], [np.nan, 1, 2, 3, 4, 5])


RECORDS = [{"v": 1.125, "at": {"town": "Ayr"}, "y": 10**20}, {"v": None, "y": 10**20 + 1}] * 2
FLAT = pd.DataFrame({"v": [1.125, None] * 2, "at.town": ["Ayr", None] * 2, "y": ["a", "b"] * 2})


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps({"count": 4, "results": RECORDS}),
        *(FLAT.to_json(orient=orient) for orient in ("columns", "index", "split", "table")),
    ],
)
def test_json(content, tmp_path):
    loaded = for_fit(written(tmp_path, content, "t.txt"), decimal=",")
    np.testing.assert_array_equal(loaded.inputs["v"], FLAT["v"])
    assert loaded.inputs["at.town"].dropna().tolist() == ["Ayr"] * 2
    assert len(set(loaded.targets)) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [('[{"y": 1},]', "valid JSON: .* line 1"), ("[1, 2]", "JSON records"), ("", "JSON records")],
)
def test_other_json_is_refused_as_json(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        for_fit(written(tmp_path, content, "t.json"))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1251", ["Москва", "Казань", "Омск"]),
        ("cp1252", ["£ high", "£ low"]),
        ("cp1252", ["élevé", "très", "où"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp932", ["東京", "大阪", "さいたま"]),
        ("gbk", ["北京", "上海", "广州"]),
        ("mac_roman", ["García", "Peña", "Åberg"]),
    ],
)
def test_a_code_page_gives_the_files_own_letters(encoding, labels, tmp_path):
    cells = ["plain"] * 8000 + labels * 9  # the first letters beyond ASCII come late
    path = written(tmp_path, with_column(cells).encode(encoding))
    assert for_fit(path, "v").targets.tolist() == cells


def test_plain_text_settles_no_code_page(tmp_path):
    assert for_fit(written(tmp_path, with_column(range(9)))).notes["encoding"] == "utf-8"


def test_a_first_row_of_codes_is_no_header(tmp_path):
    path = written(tmp_path, "".join(f"{'ABCDE'[n]},K-{n:03d}\n" for n in range(5)))
    assert len(for_fit(path, "last").targets) == 5


def test_an_edge_with_two_labels_is_refused(tmp_path):
    for part, lines in {"A": "1,2\n2,1", "graph_indicator": "1\n1", "edge_labels": "0\n1"}.items():
        written(tmp_path, lines, f"S_{part}.txt")
    with pytest.raises(InputError, match=r"two different .* NAME_edge_labels\.txt"):
        read_tu(tmp_path)


@pytest.mark.parametrize(("between", "separator"), [(":", ":"), ("§", "§"), ("  \t", " ")])
def test_any_character_may_separate_the_fields(between, separator, tmp_path):
    path = written(tmp_path, with_column([f'"a{separator}b"', "c"] * 3, between))
    assert for_fit(path, separator=separator).inputs["v"].tolist() == [f"a{separator}b", "c"] * 3


def test_a_file_of_too_many_columns_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_split", None)
    with pytest.raises(InputError, match="100,001 columns; the limit is 100,000"):
        for_fit(written(tmp_path, ("1," * 100_000 + "1\n") * 3))
