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
    """Returns the catalogue: the entries of every module in `sources/`.

    Returns:
        Each set's `Entry`, by its name and in alphabetical order.
    """
    listed = [
        entry
        for module in pkgutil.iter_modules(sources.__path__)
        for entry in importlib.import_module(f"{sources.__name__}.{module.name}").entries()
    ]
    return {entry.name: entry for entry in sorted(listed, key=lambda entry: entry.name.lower())}


def is_available(entry: Entry) -> bool:
    """Returns whether the set loads with no download."""
    return all(storage.find(file) for file in entry.files)


def is_listed(name: str) -> bool:
    """Returns whether the name is that of a catalogue set or of a tensorflow-datasets one."""
    return name in entries() or name.startswith(TFDS_PREFIX)


def user_file(name: str) -> Path | None:
    """Returns the path, if `name` is that of a file or folder or looks like one."""
    path = Path(name).expanduser()
    return path if not is_listed(name) and (path.exists() or _FILE_NAME.search(name)) else None


def require_known(name: str) -> None:
    """Refuses a wrong name of a data set, without reading any data."""
    if (path := user_file(name)) is not None:
        if not path.exists():
            raise InputError(f"There is no file at {path}.")
    elif not is_listed(name):
        find("data set", name, entries())


def load_dataset(name: str, **settings: Any) -> Dataset:
    """Loads a data set, and downloads its files if need be.

    Args:
        name: A catalogue name such as "sklearn/iris"; "tfds:NAME"; the path of a file; or the
            dotted name of a function that returns the data.
        **settings: A config's `data.` keys for a file or a function, such as `target`.

    Returns:
        The inputs, the targets and the ways to split them.

    Example:
        >>> iris = load_dataset("sklearn/iris")
        >>> iris.inputs.shape, iris.task
        ((150, 4), 'classification')
        >>> [len(rows) for rows in iris.split(0)]
        [105, 15, 30]
    """
    data = build(UserDataSettings, settings, "data.")
    require_known(name)
    if (path := user_file(name)) is not None:
        return from_file(path, data)
    if not is_listed(name):
        return from_function(name, data)
    data.refuse_all_but({"options"} if name.startswith(TFDS_PREFIX) else set(), f"The set {name}")
    if name.startswith(TFDS_PREFIX):
        from tabtree.data.tensorflow_datasets import TfdsOptions, load_tfds

        options = build(TfdsOptions, data.options, "data.options.")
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
