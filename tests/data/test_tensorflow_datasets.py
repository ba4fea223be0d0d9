"""`tfds:NAME`, on real array_record sets built here."""

import importlib.util
import io

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import tabtree
from tabtree.data.catalogue import load_dataset
from tabtree.errors import InputError
from tabtree.runs.config import resolve
from tabtree.runs.config_files import read_config
from tabtree.runs.run import run

pytest.importorskip("array_record")


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("TABTREE_DATA_DIR", str(tmp_path))

    def build(features, splits, configs=()):
        class Made(tfds.core.GeneratorBasedBuilder, skip_registration=True):
            VERSION = tfds.core.Version("1.0.0")
            BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=name) for name in configs)

            def _info(self):
                described = tfds.features.FeaturesDict(features)
                return tfds.core.DatasetInfo(
                    builder=self, features=described, supervised_keys=("x", "y")
                )

            def _split_generators(self, manager):
                return {name: self._generate_examples(rows) for name, rows in splits.items()}

            def _generate_examples(self, rows):
                yield from enumerate(rows)

        builder = Made(data_dir=tmp_path / "tfds", file_format="array_record")
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    return build


def test_a_table_keeps_its_rows_types_and_test_split(build):
    def rows(numbers):
        return [
            {
                "x": {"size": float(i), "pair": [i, -i], "colour": i % 3, "town": f"t{i % 2}"},
                "y": i % 2,
            }
            for i in numbers
        ]

    columns = {
        "size": np.float32,
        "pair": tfds.features.Tensor(shape=(2,), dtype=np.int64),
        "colour": tfds.features.ClassLabel(num_classes=3),
        "town": tfds.features.Text(),
    }
    label = tfds.features.ClassLabel(names=["even", "odd"])
    build({"x": columns, "y": label}, {"train": rows(range(50)), "test": rows(range(50, 60))})

    dataset = load_dataset("tfds:made")
    table, split = dataset.inputs, dataset.split(0)
    assert [len(part) for part in split] == [45, 5, 10]
    assert sorted(table["x/size"].iloc[split.test]) == list(range(50, 60))
    assert (table["x/pair/1"] == -table["x/size"]).all()
    assert isinstance(table["x/colour"].dtype, pd.CategoricalDtype)
    assert list(dataset.targets) == [{"t0": "even", "t1": "odd"}[town] for town in table["x/town"]]


def test_a_float_target_is_regression(build):
    features = {"x": tfds.features.Tensor(shape=(2,), dtype=np.float32), "y": np.float32}
    build(features, {"train": [{"x": [i, 1], "y": i / 2} for i in range(20)]})
    dataset = load_dataset("tfds:made")
    assert dataset.task == "regression"
    np.testing.assert_array_equal(dataset.targets, dataset.inputs["x/0"] / 2)


def png(pixels):
    """Given an array, the builder would need TensorFlow to encode it."""
    encoded = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(encoded, "png")
    return io.BytesIO(encoded.getvalue())


@pytest.mark.slow
def test_images_train_streamed_from_disk(build, tmp_path):
    generator = np.random.default_rng(0)
    rows = [
        {"x": png(generator.integers(0, 50, (2, 3)) + 200 * (i % 2)), "y": i % 2} for i in range(80)
    ]
    image, label = tfds.features.Image(shape=(2, 3, 1)), tfds.features.ClassLabel(num_classes=2)
    build({"x": image, "y": label}, {"train": rows})
    overrides = {"data.name": "tfds:made", "model.device_data_mb": 0}
    report = run(resolve(read_config("dofen/tiny", overrides)), tmp_path / "run")
    assert report["metrics"]["test"]["accuracy"] == 1


def test_an_absent_set_is_not_looked_up_offline():
    with pytest.raises(InputError, match=r"TABTREE_OFFLINE.*tfds/mnist"):
        load_dataset("tfds:mnist")


def test_a_set_with_configurations_opens_as_its_default(build):
    rows = [{"x": float(n), "y": float(n)} for n in range(9)]
    build({"x": np.float32, "y": np.float32}, {"train": rows}, configs=["small", "large"])
    assert len(load_dataset("tfds:made").targets) == len(load_dataset("tfds:made/small").targets)


def test_without_array_record_it_says_what_is_lacking(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs array_record"):
        load_dataset("tfds:mnist")


def test_images_of_many_sizes_are_cropped_to_one(build):
    wide = np.zeros((10, 50))
    wide[:, 10:40] = 200
    rows = [{"x": png(image), "y": 0} for image in (wide, np.full((7, 7), 200)) * 10]
    image = tfds.features.Image(shape=(None, None, 1))
    build({"x": image, "y": tfds.features.ClassLabel(num_classes=2)}, {"train": rows})
    with pytest.raises(InputError, match=r"data\.options\.side"):
        load_dataset("tfds:made")
    images = np.asarray(load_dataset("tfds:made", options={"side": 4}).inputs)
    np.testing.assert_array_equal(images, np.full((20, 4, 4, 1), 200))


@pytest.mark.slow
def test_the_imagenet_config_trains_on_a_stand_in(build, tmp_path):
    rows = [{"x": png(np.full((20 + n, 40, 3), 255 * (n % 2))), "y": n % 2} for n in range(40)]
    features = {"x": tfds.features.Image(), "y": tfds.features.ClassLabel(num_classes=2)}
    build(
        features,
        {
            "train": rows,
            "validation": [{"x": png(np.full((9, 9, 3), 255 * y)), "y": y} for y in (0, 1)],
        },
    )
    small = {"depth": 2, "n_trees": 6, "epochs": 4, "batch_size": 8, "learning_rate": 0.003}
    small["backbone_options"] = {"width": 8, "channel_share": 0.06, "dropout": 0.0}
    overrides = {"data.name": "tfds:made", "data.options.side": 32}
    overrides |= {f"model.{name}": value for name, value in small.items()}
    report = run(resolve(read_config("dndf/imagenet", overrides)), tmp_path / "run")
    assert report["metrics"]["test"]["accuracy"] == 1
    variables = tabtree.load(tmp_path / "run/model.safetensors").variables
    columns = variables["structure"]["forest"]["columns"]
    np.testing.assert_array_equal(columns, np.tile(np.arange(24).reshape(3, 8), (2, 1)))
