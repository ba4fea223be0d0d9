"""`tfds:NAME`: a tensorflow-datasets set, read in the array_record format with no TensorFlow."""

import importlib.util
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds
from PIL import Image, ImageOps

from tabtree._utils.settings import Count, settings
from tabtree.data import storage
from tabtree.data.dataset import Dataset, Split, Splitter
from tabtree.data.encoding.images import LazyImages
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.splits import given_test_split, only_split, random_split
from tabtree.errors import InputError, MissingLibraryError, import_optional, unknown

_FOLDER = "tfds"  # inside a data folder, laid out as tensorflow-datasets lays out its own


@settings
class TfdsOptions:
    """The `data.options` of a tensorflow-datasets set.

    Attributes:
        side: Each image is scaled, and then cropped to a square with this many pixels a side.
    """

    side: Count | None = None


def load_tfds(name: str, side: int | None = None) -> Dataset:
    """Loads a tensorflow-datasets set, with the publisher's splits.

    Args:
        name: NAME, NAME/CONFIG, or either with :VERSION.
        side: For images, the side of the square that each is scaled and cropped to.
    """
    if importlib.util.find_spec("array_record") is None:
        raise MissingLibraryError(
            f"Reading tfds:{name} needs array_record, which tensorflow-datasets installs on Linux "
            "only. Try pip install array_record, or load the set in a function of your own."
        )
    builder = _prepared(name) or _download(name)
    info = builder.info
    if info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
        raise InputError(
            f"tfds:{name} in {builder.data_dir} is not in the array_record format. "
            f"Prepare it with: tfds build {name} --file_format=array_record"
        )
    keys = info.supervised_keys
    if not keys or not all(isinstance(key, str) for key in keys[:2]):
        raise InputError(f"tfds:{name} does not name one input and one target as supervised_keys.")
    if "train" not in info.splits:
        raise InputError(f"tfds:{name} has no 'train' split.")
    input_key, target_key = keys[:2]

    parts = [part for part in ("train", "validation", "test") if part in info.splits]
    sizes = [info.splits[part].num_examples for part in parts]
    source = partial(builder.as_data_source, split="+".join(parts))
    feature = info.features[input_key]
    if isinstance(feature, tfds.features.Image):
        # Reading the targets must not decode every image.
        records = source(decoders={input_key: tfds.decode.SkipDecoding()})
        inputs: Any = _images(name, source(), input_key, feature, side)
        targets = np.array([record[target_key] for record in records])
    elif side is not None:
        raise InputError(f"'data.options.side' is for images, and tfds:{name} has none.")
    else:
        records = list(source())
        inputs = pd.DataFrame([_columns(input_key, r[input_key]) for r in records])
        for column in _class_label_columns(input_key, feature):
            inputs[column] = inputs[column].astype("category")
        targets = np.array([record[target_key] for record in records])

    task, targets = _task(name, info.features[target_key], targets)
    rows = dict(zip(parts, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
    if task == "classification" and targets.dtype.kind == "i" and (targets < 0).any():
        rows = _without_hidden_labels(name, rows, targets)
    labels = getattr(info.features[target_key], "names", None)
    if labels and not all(label.isdigit() for label in labels):
        targets = np.array(labels, dtype=object)[targets]
    return Dataset(inputs, targets, task, {"tfds": _splitter(rows)})


def _prepared(name: str) -> Any:
    """Returns the builder of the newest version on disk, or None. It never uses the network."""
    base, _, version = name.partition(":")
    default_folder = Path(tfds.core.constants.get_default_data_dir())
    for folder in [*(folder / _FOLDER for folder in storage.data_folders()), default_folder]:
        versions = [
            description.parent
            for description in _default_config(folder, base).glob(
                f"{version or '*'}/dataset_info.json"
            )
            if tfds.core.Version.is_valid(description.parent.name)
        ]
        if versions:
            return tfds.builder_from_directory(
                max(versions, key=lambda p: tfds.core.Version(p.name))
            )
    return None


def _default_config(folder: Path, base: str) -> Path:
    """A set with configurations lies under NAME/CONFIG, and notes which one is its default."""
    note = folder / base / ".config" / "metadata.json"
    default = json.loads(note.read_text("utf-8"))["default_config_name"] if note.exists() else ""
    return folder / base / default


def _download(name: str) -> Any:
    if storage.is_offline():
        raise InputError(
            f"TABTREE_OFFLINE forbids downloads. Put {_FOLDER}/{name}/VERSION/, prepared in the "
            "array_record format, in the folder that TABTREE_DATA_DIR names."
        )
    stock = tfds.list_builders(with_community_datasets=False)
    if (base := name.partition(":")[0].partition("/")[0]) not in stock:
        raise unknown("tensorflow-datasets set", base, stock)
    import_optional("tensorflow", "tensorflow", f"Preparing tfds:{name}")
    folder = storage.data_folders()[-1] / _FOLDER
    builder = tfds.builder(name, data_dir=folder, file_format="array_record")
    builder.download_and_prepare()
    return builder


def _images(name: str, source: Any, key: str, feature: Any, side: int | None) -> LazyImages:
    shape = feature.shape if side is None else (side, side, feature.shape[2])
    if None in shape or feature.np_dtype != np.uint8:
        raise InputError(
            f"The images of tfds:{name} must be uint8 and all of one size. 'data.options.side' "
            "brings them to one."
        )

    def sized(image: np.ndarray) -> np.ndarray:
        if side is None:
            return image
        picture = Image.fromarray(image[..., 0] if shape[2] == 1 else image)
        return np.asarray(ImageOps.fit(picture, (side, side))).reshape(shape)

    def read(rows: Sequence[int]) -> np.ndarray:
        return np.stack([sized(record[key]) for record in source.__getitems__(rows)])

    return LazyImages(read, np.arange(len(source)), tuple(shape))


def _columns(name: str, value: Any) -> dict[str, Any]:
    """Returns one example's nested features as flat, named columns."""
    if isinstance(value, Mapping):
        nested = (_columns(f"{name}/{key}", inner) for key, inner in sorted(value.items()))
        return {column: cell for columns in nested for column, cell in columns.items()}
    if np.ndim(value):
        return {f"{name}/{index}": cell for index, cell in enumerate(np.ravel(value))}
    return {name: value.decode() if isinstance(value, bytes) else value}


def _class_label_columns(name: str, feature: Any) -> list[str]:
    if isinstance(feature, tfds.features.FeaturesDict):
        return [c for key in feature for c in _class_label_columns(f"{name}/{key}", feature[key])]
    return [name] if isinstance(feature, tfds.features.ClassLabel) else []


def _task(name: str, feature: Any, targets: np.ndarray) -> tuple[TaskKind, np.ndarray]:
    if targets.ndim != 1:
        raise InputError(f"The target of tfds:{name} is not one value per example.")
    if targets.dtype.kind == "S":
        return "classification", np.char.decode(targets)
    is_class = isinstance(feature, tfds.features.ClassLabel) or targets.dtype.kind in "bU"
    return "classification" if is_class else "regression", targets


def _without_hidden_labels(
    name: str, rows: dict[str, np.ndarray], targets: np.ndarray
) -> dict[str, np.ndarray]:
    """Drops a test split whose labels the publisher withholds (as -1)."""
    kept = {part: numbers for part, numbers in rows.items() if (targets[numbers] >= 0).all()}
    if "train" not in kept:
        raise InputError(f"Some training examples of tfds:{name} have no label.")
    return kept


def _splitter(rows: dict[str, np.ndarray]) -> Splitter:
    if len(rows) == 3:
        return only_split(lambda: Split(**rows))
    if len(rows) == 2:
        train, held_out = rows.values()
        return partial(given_test_split, train, held_out)
    return partial(random_split, len(rows["train"]))
