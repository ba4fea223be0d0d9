"""The sets of the neural decision forests paper, and MNIST as the table that SBN uses."""

import gzip
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry, Split, Splitter
from tabtree.data.splits import given_splits, given_test_split, only_split, random_split
from tabtree.data.storage import Download, verified

_MNIST_CREDIT = "Y. LeCun, C. Cortes, C. Burges"
_MNIST = tuple(
    verified(f"ndf/mnist/{name}", f"https://storage.googleapis.com/cvdf-datasets/mnist/{name}")
    for name in (
        f"{part}-{content}-ubyte.gz"
        for part in ("train", "t10k")
        for content in ("images-idx3", "labels-idx1")
    )
)
_LETTER = Download(
    "ndf/letter-recognition.data",
    "https://archive.ics.uci.edu/ml/machine-learning-databases/letter-recognition/letter-recognition.data",
)
_USPS_URL = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/"
_USPS = tuple(
    Download(f"ndf/{name}", _USPS_URL + name, other_paths=("ndf/usps.npz",))
    for name in ("usps.bz2", "usps.t.bz2")
)
_G50C = Download(
    "ndf/g50c.mat",
    "https://raw.githubusercontent.com/dancoombs/s3vm-sgd/"
    "3bfb6747be357718693c759a480f744a653c6468/data/g50c.mat",
)


def _standard_protocols(n_train: int, n_rows: int) -> dict[str, Splitter]:
    """Both keep the publisher's test rows. "full" trains on all the others, as the paper does."""
    train, test = np.split(np.arange(n_rows), [n_train])
    return {
        "holdout": partial(given_test_split, train, test),
        "full": only_split(lambda: Split(train, train[:0], test)),
    }


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    n_axes = content[3]
    shape = np.frombuffer(content, ">i4", n_axes, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * n_axes).reshape(shape)


def _parse_mnist(*paths: Path) -> Dataset:
    images, labels = (np.concatenate([_read_idx(path) for path in paths[i::2]]) for i in (0, 1))
    protocols = _standard_protocols(60_000, len(labels))
    return Dataset(images[..., None], labels.astype(int), "classification", protocols)


def _parse_mnist_table(*paths: Path) -> Dataset:
    mnist = _parse_mnist(*paths)
    table = pd.DataFrame(
        mnist.inputs.reshape(-1, 784), columns=[f"pixel{i + 1}" for i in range(784)]
    )
    return Dataset(
        table, mnist.targets, "classification", {"random": partial(random_split, len(table))}
    )


def _parse_letter(path: Path) -> Dataset:
    table = pd.read_csv(path, header=None)
    protocols = _standard_protocols(16_000, len(table))
    return Dataset(table.iloc[:, 1:].to_numpy(), table[0].to_numpy(), "classification", protocols)


def _read_usps(path: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns pixels in [0, 1] and digits, from one .npz of both parts or from LIBSVM's files."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays[f"x_{part}"], arrays[f"y_{part}"].astype(int)
    from sklearn.datasets import load_svmlight_file

    pixels, labels = load_svmlight_file(str(path), n_features=256)
    return (pixels.toarray() + 1) / 2, labels.astype(int) - 1


def _parse_usps(train_path: Path, test_path: Path) -> Dataset:
    train, test = _read_usps(train_path, "train"), _read_usps(test_path, "test")
    pixels, labels = map(np.concatenate, zip(train, test, strict=True))
    protocols = _standard_protocols(len(train[1]), len(labels))
    return Dataset(
        pixels.reshape(-1, 16, 16, 1).astype(np.float32), labels, "classification", protocols
    )


def _parse_g50c(path: Path) -> Dataset:
    from scipy.io import loadmat

    arrays = loadmat(path)
    pairs = zip(arrays["idxLabs"].astype(int) - 1, arrays["idxUnls"].astype(int) - 1, strict=True)
    splits = [Split(train, train[:0], test) for train, test in pairs]
    return Dataset(
        arrays["X"],
        arrays["y"].ravel().astype(int),
        "classification",
        {"given": given_splits(splits)},
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for these sets."""
    return [
        Entry("ndf/letter", "classification", "D. Slate (UCI)", _parse_letter, (_LETTER,)),
        Entry("ndf/usps", "classification", "J. Hull", _parse_usps, _USPS),
        Entry(
            "ndf/g50c",
            "classification",
            "Grandvalet and Bengio; splits by Chapelle and Zien",
            _parse_g50c,
            (_G50C,),
        ),
        Entry("ndf/mnist", "classification", _MNIST_CREDIT, _parse_mnist, _MNIST),
        Entry("cc18/mnist_784", "classification", _MNIST_CREDIT, _parse_mnist_table, _MNIST),
    ]
