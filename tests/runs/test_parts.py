from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from tabtree.data.dataset import Dataset
from tabtree.data.splits import random_split
from tabtree.errors import InputError
from tabtree.runs.config import DataConfig
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data

NUMBERS = np.arange(200)
PROTOCOLS = {"random": lambda number: random_split(200, number)}
DATASET = Dataset(NUMBERS, NUMBERS % 2, "classification", PROTOCOLS)
TRAIN, VALIDATION, TEST = map(set, DATASET.split(1))


def rows(dataset=DATASET, **settings):
    parts = split_parts(dataset, DataConfig(name="numbers", split=1, **settings))
    return {name: set(part.inputs) for name, part in parts.by_name().items()}


def test_inner_folds_partition_the_rows_outside_the_test_fold():
    folds = [rows(inner_fold=fold, n_inner_folds=4) for fold in range(4)]
    assert sorted(row for fold in folds for row in fold["validation"]) == sorted(TRAIN | VALIDATION)
    for fold in folds:
        assert fold == {
            "train": (TRAIN | VALIDATION) - fold["validation"],
            "validation": fold["validation"],
        }
    with pytest.raises(InputError, match="below 4"):
        rows(inner_fold=4, n_inner_folds=4)


def test_samples_stay_within_their_part():
    sampled = rows(max_train_rows=30, max_validation_rows=5)
    assert [len(part) for part in sampled.values()] == [30, 5, 40]
    assert sampled["train"] < TRAIN
    assert sampled["validation"] < VALIDATION
    assert rows(max_validation_rows=0) == {"train": TRAIN, "test": TEST}


@pytest.mark.parametrize("settings", [{}, {"hold_out": 0.2}, {"inner_fold": 1}])
@pytest.mark.parametrize("role", ["group", "order_by"])
def test_groups_stay_whole_and_time_runs_forward(role, settings, tmp_path):
    days = np.random.default_rng(0).permutation(NUMBERS) // 4
    table = pd.DataFrame({"day": days, "x": days + 0.5, "y": np.where(NUMBERS % 2, "a", "b")})
    table.to_csv(tmp_path / "days.csv", index=False)
    config = DataConfig(name=tmp_path / "days.csv", target="y", **{role: "day"}, **settings)
    parts = split_parts(load_data(config), config)
    assert (parts.train.groups if role == "group" else parts.train.order) is not None
    for earlier, later in combinations([part.inputs["x"] for part in parts.by_name().values()], 2):
        assert not set(earlier) & set(later)
        assert role == "group" or earlier.max() < later.min()


def test_one_label_keeps_the_split_and_drops_its_missing_values():
    labels = pd.DataFrame({"a": 1.0, "b": np.where(NUMBERS % 3, NUMBERS % 2, np.nan)})
    several = Dataset(NUMBERS, labels, "multilabel", PROTOCOLS)
    assert rows(several, label=1)["test"] == {row for row in TEST if row % 3}
    task, train, *_ = split_parts(several, DataConfig(name="numbers", label=1))
    assert task == "classification"
    np.testing.assert_array_equal(train.targets, train.inputs % 2)
    for dataset in (several, DATASET):
        with pytest.raises(InputError, match="no label 2"):
            rows(dataset, label=2)
