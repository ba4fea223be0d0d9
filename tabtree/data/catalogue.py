"""Data sets by name: the catalogue's, and a user's files and functions."""

import functools
import importlib
import pkgutil
import re
from pathlib import Path
from typing import Any

from tabtree._utils.names import find
from tabtree._utils.settings import build
from tabtree.data import sources, storage
from tabtree.data.dataset import Dataset, Entry, Split
from tabtree.data.user_data import UserDataSettings, from_file, from_function
from tabtree.errors import InputError, listing

__all__ = ["Dataset", "Split", "entries", "load_dataset"]

TFDS_PREFIX = "tfds:"
_FILE_NAME = re.compile(r"(?i)\.(csv|tsv|txt|arff|parquet|xlsx?|ods|libsvm|zip|gz|bz2|xz)$|^[/.~]")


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


def is_listed(name: str) -> bool:
    return name in entries() or name.startswith(TFDS_PREFIX)


def user_file(name: str) -> Path | None:
    """The path, if `name` is that of a file or folder, or looks like one."""
    path = Path(name).expanduser()
    return path if not is_listed(name) and (path.exists() or _FILE_NAME.search(name)) else None


def require_known(name: str) -> None:
    """Finds a wrong name without reading any data."""
    if (path := user_file(name)) is not None:
        if not path.exists():
            raise InputError(f"There is no file at {path}.")
    elif not is_listed(name):
        find("data set", name, entries())


def load_dataset(name: str, **settings: Any) -> Dataset:
    """`settings` are a config's `data.` keys for a file or a function, such as `target`."""
    own = build(UserDataSettings, settings, "data.")
    require_known(name)
    if (path := user_file(name)) is not None:
        return from_file(path, own)
    if not is_listed(name):
        return from_function(name, own)
    own.refuse_all_but({"options"} if name.startswith(TFDS_PREFIX) else set(), f"The set {name}")
    if name.startswith(TFDS_PREFIX):
        from tabtree.data.tensorflow_datasets import TfdsOptions, load_tfds

        options = build(TfdsOptions, own.options, "data.options.")
        return load_tfds(name.removeprefix(TFDS_PREFIX), options.side)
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
