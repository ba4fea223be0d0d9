from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tabtree.data.catalogue import entries, is_available, load_dataset
from tabtree.data.splits import benchmark_split, random_split
from tabtree.data.storage import Download
from tabtree.errors import InputError

BENCHMARK = [name for name in entries() if name.startswith("tabular_benchmark/")]


def test_the_benchmark_has_its_59_tasks():
    groups = Counter(name.split("/")[1] for name in BENCHMARK)
    assert groups == {"clf_num": 16, "clf_cat": 7, "reg_num": 19, "reg_cat": 17}
    assert len({entries()[name].files[0].data_id for name in BENCHMARK}) == 59


@pytest.mark.parametrize(
    ("n_rows", "sizes"), [(13376, [9363, 1203, 2810]), (500_000, [10_000, 50_000, 50_000])]
)
def test_the_benchmark_split_follows_its_protocol(n_rows, sizes):
    split = benchmark_split(n_rows, 1)
    assert [len(part) for part in split] == sizes
    assert len(np.unique(np.concatenate(split))) == sum(sizes)
    # One generator shuffles all rows, then those that training left.
    generator = np.random.RandomState(1)
    rest, train = np.split(generator.permutation(n_rows), [n_rows - sizes[0]])
    np.testing.assert_array_equal(split.train, train)
    np.testing.assert_array_equal(split.test, generator.permutation(rest)[: sizes[2]])


def test_the_random_split_is_70_10_20():
    split = random_split(1000, 3)
    assert [len(part) for part in split] == [700, 100, 200]
    assert sorted(np.concatenate(split)) == list(range(1000))
    assert not np.array_equal(split.test, random_split(1000, 4).test)


@pytest.mark.parametrize("name", [name for name in entries() if name.startswith("sklearn/")])
def test_bundled_sets_need_no_files(name):
    dataset = load_dataset(name)
    assert len(dataset.inputs) == len(dataset.targets) == sum(map(len, dataset.split(0)))


def test_local_benchmark_sets_load(real_data):
    available = [name for name in BENCHMARK if is_available(entries()[name])]
    assert len(available) == len(list(real_data.glob("tabular_benchmark/*/*.parquet")))
    for name in available:
        dataset = load_dataset(name)
        categorical = any(isinstance(dtype, pd.CategoricalDtype) for dtype in dataset.inputs.dtypes)
        assert categorical == ("_cat/" in name), name
        if dataset.task == "classification":  # these files are sorted by class
            assert 0.45 < dataset.targets[dataset.split(0).train].mean() < 0.55, name


def test_a_wrong_name_gets_a_suggestion():
    with pytest.raises(InputError, match="tabular_benchmark/clf_num/MagicTelescope"):
        load_dataset("magictelescope")


def test_a_damaged_file_is_named(tmp_path, monkeypatch):
    path = tmp_path / "tabular_benchmark/clf_num/credit.parquet"
    path.parent.mkdir(parents=True)
    path.write_text("not parquet")
    monkeypatch.setenv("TABTREE_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"credit\.parquet.*damaged"):
        load_dataset("tabular_benchmark/clf_num/credit")


def test_tabarenas_splits_test_every_row_once_a_repeat(real_data):
    names = [name for name in entries() if name.startswith("tabarena/")]
    assert len(names) == 51
    assert sum(is_available(entries()[name]) for name in names) == 28
    dataset, folds = (
        load_dataset("tabarena/MIC"),
        pd.read_parquet(real_data / "tabarena/folds/MIC.parquet"),
    )
    train, validation, test = dataset.split(3 * 2 + 1)
    np.testing.assert_array_equal(test, np.flatnonzero(folds["repeat2"] == 1))
    assert (len(validation), len({*train, *test}), dataset.inputs.shape[1]) == (0, 1699, 111)


def test_openmls_list_of_splits_becomes_each_rows_fold(tmp_path, monkeypatch):
    folds = [[2, 0], [0, 1], [1, 2]]
    lines = ["@relation s", "@attribute type {TRAIN,TEST}"]
    lines += [f"@attribute {name} numeric" for name in ("rowid", "repeat", "fold")] + ["@data"]
    for repeat, fold, row in np.ndindex(2, 3, 3):
        lines.append(f"{'TEST' if folds[row][repeat] == fold else 'TRAIN'},{row},{repeat},{fold}")
    monkeypatch.setattr(Download, "write_to", lambda _, path: path.write_text("\n".join(lines)))
    entries()["tabarena/MIC"].files[1].write_to(tmp_path / "f")
    assert pd.read_parquet(tmp_path / "f").to_numpy().tolist() == folds


def test_erricas_folds_test_every_graph_once(real_data):
    dataset = load_dataset("errica/PROTEINS")
    splits = list(map(dataset.split, range(10)))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(1113))
    assert all(sorted(np.concatenate(split)) == list(range(1113)) for split in splits)


@pytest.mark.parametrize(
    ("name", "shape", "n_edges"),
    [("minesweeper", (10_000, 7), 39_402), ("tolokers", (11_758, 10), 519_000)],
)
def test_the_heterophilous_graphs_have_their_ten_splits(real_data, name, shape, n_edges):
    dataset = load_dataset(f"heterophilous/{name}")
    graph = dataset.inputs.graph
    assert (graph.features.shape, graph.adjacency.nnz) == (shape, 2 * n_edges)
    splits = list(map(dataset.split, range(10)))
    assert all(sorted(np.concatenate(split)) == list(range(shape[0])) for split in splits)
    assert len({tuple(split.test) for split in splits}) == 10
