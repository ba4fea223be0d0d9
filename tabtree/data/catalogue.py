"""Data sets by name."""

import functools
import importlib
import pkgutil

from tabtree.data import sources, storage
from tabtree.data.dataset import Dataset, Entry
from tabtree.errors import InputError, listing, unknown

TFDS_PREFIX = "tfds:"


@functools.cache
def entries() -> dict[str, Entry]:
    """Every entry of every module in `sources/`."""
    found = [
        entry
        for module in pkgutil.iter_modules(sources.__path__)
        for entry in importlib.import_module(f"{sources.__name__}.{module.name}").entries()
    ]
    return {entry.name: entry for entry in sorted(found, key=lambda entry: entry.name.lower())}


def is_available(entry: Entry) -> bool:
    """Whether the set loads with no download."""
    return all(storage.find(file) for file in entry.files)


def load_dataset(name: str) -> Dataset:
    if name.startswith(TFDS_PREFIX):
        from tabtree.data.tensorflow_datasets import load_tfds

        return load_tfds(name.removeprefix(TFDS_PREFIX))
    if name not in entries():
        raise unknown("data set", name, entries())
    entry = entries()[name]
    paths = storage.obtain(entry.files)
    try:
        return entry.parse(*paths)
    except InputError:
        raise
    except Exception as error:  # a damaged file fails in whichever library parses it
        if not paths:
            raise
        raise InputError(
            f"Could not read the data set {name} from {listing(paths)}: "
            f"{type(error).__name__}: {error}. If a file is damaged, delete or replace it."
        ) from error
