"""Writing files so that a crash never leaves half of one, and no file of the user's is lost."""

import contextlib
import errno
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tabtree.errors import InputError

PARTIAL_SUFFIX = ".partial"
_SIGNATURE_BYTES = 65_536  # how much of a file's start is compared with a signature


class OutputKind(NamedTuple):
    """A kind of file that a command writes, and may therefore replace.

    Attributes:
        name: What a message calls such a file, as in "a tabtree model file".
        signature: A regular expression that matches the first bytes of every such file. In it, `.`
            matches any byte.
    """

    name: str
    signature: bytes


# safetensors: the length of the header in 8 bytes, and then the header's JSON.
MODEL_FILE = OutputKind("a tabtree model file", rb'.{8}\{"__metadata__":\{"tabtree":')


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


def require_replaceable(
    path: Path, kind: OutputKind, inputs: Iterable[Path | None] = (), flag: str = "--out"
) -> None:
    """Checks, before any work, that a command can write `path` and would lose nothing by it.

    A command replaces only its own kind of output: `path` must be new, empty, a pipe or a device,
    or a file of this `kind` that is not among the command's inputs.

    Args:
        path: The file that the command will write.
        kind: What the command will write there.
        inputs: The files that the command reads. A None among them is skipped.
        flag: The option that chose `path`, which the message tells the user to change.

    Raises:
        InputError: If `path` is a folder, an input, another kind of file, or cannot be written.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give {flag} the name of a file.")
    require_writable(path)
    if _is_stream(path) or not path.exists():
        return
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input. Choose another {flag}.")
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    if start and not re.match(kind.signature, start, re.DOTALL):
        raise InputError(
            f"{path} exists and is not {kind.name}, so it will not be replaced. Choose another "
            f"{flag}, or delete that file."
        )


def require_writable(path: Path) -> None:
    """Raises an `InputError` if `replacing(path)` would fail. It leaves nothing behind."""
    try:
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "It is read-only")
        if not _is_stream(path):
            parents = Path(os.path.realpath(path)).parents
            folder = next(parent for parent in parents if parent.exists())
            if not folder.is_dir():
                raise InputError(f"Cannot write {path}, since {folder} is not a folder.")
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _is_stream(path: Path) -> bool:
    is_descriptor = path.absolute().match("/dev/std*") or path.absolute().match("/dev/fd/*")
    return is_descriptor or (path.exists() and not path.is_file())


def write_json(path: Path, content: object) -> None:
    """Writes `content` as indented JSON, in one step that a crash cannot cut short."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")


def cache_folder() -> Path:
    """Returns the folder where downloads and compiled programs are kept between runs."""
    if chosen := os.environ.get("TABTREE_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tabtree"
