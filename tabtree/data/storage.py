"""Finding a data file: the local folder first, then the cache, then a download."""

import contextlib
import functools
import gzip
import os
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tabtree._utils.files import cache_folder, replacing
from tabtree.errors import InputError

_TIMEOUT = 60  # seconds of silence
_PAUSES = (1, 4)  # seconds, before the second try and the third


@dataclass(frozen=True)
class Download:
    """One file of a data set, and where it comes from.

    Attributes:
        path: Its place in the data folder. A plain file is compressed if this ends in .gz.
        url: Its address.
        checksum: "sha256:..." or "md5:...", where the publisher's bytes are known.
        other_paths: Places of local copies in other formats, which the set's parser reads too.
    """

    path: str
    url: str
    checksum: str | None = None
    other_paths: tuple[str, ...] = ()

    def write_to(self, destination: Path) -> None:
        """Downloads the file, and checks it against its checksum."""
        import pooch

        pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT)(self.url, str(destination), None)
        if self.checksum is not None:
            algorithm, _, expected = self.checksum.partition(":")
            actual = pooch.file_hash(str(destination), algorithm)
            if actual != expected:
                raise ValueError(f"its {algorithm} checksum is {actual}, not {expected}")
        if self.path.endswith(".gz") and not self.url.endswith(".gz"):
            destination.write_bytes(gzip.compress(destination.read_bytes()))


@dataclass(frozen=True, kw_only=True)
class OpenMLDownload(Download):
    """An OpenML data set, stored as Parquet with the target last."""

    data_id: int

    def write_to(self, destination: Path) -> None:
        """Downloads the set by its `data_id`, and writes it as Parquet."""
        from sklearn.datasets import fetch_openml

        # scikit-learn checks the file against OpenML's checksum, and drops the columns that
        # OpenML marks as identifiers or as ignored. Its pandas parser is faster, but fails under
        # pandas 3.1 on categories that are all digits.
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
            stack.callback(socket.setdefaulttimeout, socket.getdefaulttimeout())
            socket.setdefaulttimeout(_TIMEOUT)  # it has no timeout of its own
            fetched = fetch_openml(
                data_id=self.data_id,
                data_home=scratch,
                as_frame=True,
                parser="liac-arff",
                n_retries=1,
            )
        if fetched.target is None:
            raise ValueError("OpenML names no target column for it")
        fetched.data.join(fetched.target).to_parquet(destination)


def openml(path: str, data_id: int) -> OpenMLDownload:
    """Returns the download of the OpenML data set with this id."""
    return OpenMLDownload(path, f"https://www.openml.org/d/{data_id}", data_id=data_id)


def verified(path: str, url: str) -> Download:
    """Returns a download that must match its SHA-256 in `checksums.txt`."""
    return Download(path, url, f"sha256:{_checksums()[path]}")


@functools.cache
def _checksums() -> dict[str, str]:
    lines = Path(__file__).with_name("checksums.txt").read_text("utf-8").splitlines()
    return {path: checksum for checksum, path in map(str.split, lines)}


def is_offline() -> bool:
    """Returns whether TABTREE_OFFLINE forbids downloads."""
    return os.environ.get("TABTREE_OFFLINE", "").lower() not in ("", "0", "false", "no")


def data_folders() -> list[Path]:
    """Returns the folders to search, in order. The last is the cache, which receives downloads."""
    folders = [cache_folder() / "data"]
    if chosen := os.environ.get("TABTREE_DATA_DIR"):
        local = Path(chosen).expanduser()
        if not local.is_dir():
            raise InputError(f"TABTREE_DATA_DIR is {chosen!r}, which is not a folder.")
        folders.insert(0, local)
    return folders


def find(file: Download) -> Path | None:
    """Returns the path of a local copy of the file, or None."""
    candidates = (
        folder / path for folder in data_folders() for path in (file.path, *file.other_paths)
    )
    return next((path for path in candidates if path.is_file()), None)


def obtain(files: Sequence[Download]) -> list[Path]:
    """Returns the local path of each file, downloading those that are absent."""
    absent = [file for file in files if find(file) is None]
    if absent and is_offline():
        needed = "".join(f"\n  {file.path}  (from {file.url})" for file in absent)
        raise InputError(
            "TABTREE_OFFLINE forbids downloads. Put these files in the folder that "
            f"TABTREE_DATA_DIR names:{needed}"
        )
    return [find(file) or _download(file) for file in files]


def _download(file: Download) -> Path:
    destination = data_folders()[-1] / file.path
    print(f"Downloading {file.url}", file=sys.stderr)
    for pause in (*_PAUSES, None):
        try:
            with replacing(destination) as temporary:
                file.write_to(temporary)
            break
        except Exception as error:  # each HTTP, gzip and parser library has its own kinds
            if pause is None:
                raise InputError(
                    f"Could not download {file.url} in {len(_PAUSES) + 1} tries: {error}. Try "
                    f"again, or put {file.path} in the folder that TABTREE_DATA_DIR names."
                ) from error
            print(f"That failed ({error}). Trying again.", file=sys.stderr)
            time.sleep(pause)
    return destination
