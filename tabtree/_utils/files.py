"""Writing files so that a crash never leaves half of one."""

import contextlib
import errno
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tabtree.errors import InputError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path beside `path`, which takes its place if the block succeeds.

    A link is followed. A pipe or a device is yielded itself, to be written through.
    """
    temporary = path
    try:
        if _is_stream(path):
            yield path
            return
        real = Path(os.path.realpath(path))
        real.parent.mkdir(parents=True, exist_ok=True)
        temporary = real.with_name(f".{real.name:.50}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if real.exists():
                shutil.copymode(real, temporary)
            temporary.replace(real)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        if error.strerror and error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise


def require_writable(path: Path) -> None:
    """Finds before the work, and leaving nothing behind, what `replacing` would find after it."""
    try:
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "It is read-only")
        if not _is_stream(path):
            folder = next(own for own in Path(os.path.realpath(path)).parents if own.exists())
            if not folder.is_dir():
                raise InputError(f"Cannot write {path}, since {folder} is not a folder.")
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _is_stream(path: Path) -> bool:
    is_descriptor = path.absolute().match("/dev/std*") or path.absolute().match("/dev/fd/*")
    return is_descriptor or (path.exists() and not path.is_file())


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")


def cache_folder() -> Path:
    """Where downloads and compiled programs are kept between runs."""
    if chosen := os.environ.get("TABTREE_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tabtree"
