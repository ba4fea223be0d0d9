import gzip

import pytest

from tabtree.data.catalogue import entries, is_available, load_dataset
from tabtree.data.files.arff import read_arff
from tabtree.errors import InputError

HEADER = """% a comment
@RELATION r
@attribute 'two words'  REAL
@ATTRIBUTE kind{ a , 'b, c', "it's", '?'}
@attribute note string
@DATA
"""


def read(tmp_path, rows, header=HEADER):
    (tmp_path / "a.arff.gz").write_bytes(
        gzip.compress((header + rows).replace("\n", "\r\n").encode())
    )
    return read_arff(tmp_path / "a.arff.gz")


def test_padding_quotes_gaps_and_sparse_rows(tmp_path):
    rows = """ 1 , a , x\n\n% skipped\n?,'b, c' ,'don\\'t'\n 2e1,"it's",?\n0,'?',''\n"""
    rows += "{1 'b, c', 2 y}\n{0 4}"
    table = read(tmp_path, rows)
    assert list(table) == ["two words", "kind", "note"]
    assert table["kind"].dtype == "category"
    assert table.astype(object).where(table.notna(), None).to_numpy().tolist() == [
        [1, "a", "x"],
        [None, "b, c", "don't"],
        [20, "it's", None],
        [0, "?", ""],
        [0, "b, c", "y"],
        [4, "a", "0"],
    ]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (HEADER, "1,a", "Line 7 .* 2 values for 3"),
        (HEADER, "1,z,x", "'kind' holds 'z'"),
        (HEADER, "one,a,x", "'two words' holds 'one'"),
        (HEADER, "{9 1}", "sparse row"),
        ("", "a,b\n1,2", "not an ARFF file"),
    ],
)
def test_bad_files_are_explained(tmp_path, header, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, rows, header)


def test_the_catalogue_has_the_papers_29_sets():
    assert sum(name.startswith("cc18/") for name in entries()) == 29


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("pendigits", (10992, 16), 10),
        ("eucalyptus", (736, 19), 5),
        ("splice", (3190, 60), 3),
        ("MiceProtein", (1080, 77), 8),
        ("segment", (2310, 16), 7),
        ("vowel", (990, 12), 11),
        ("mnist_784", (70000, 784), 10),
    ],
)
def test_real_sets_have_their_published_sizes(real_data, name, shape, n_classes):
    assert is_available(entries()[f"cc18/{name}"])
    dataset = load_dataset(f"cc18/{name}")
    assert (dataset.inputs.shape, len(set(dataset.targets))) == (shape, n_classes)
    assert not any("'" in str(label) for label in set(dataset.targets))
