"""A text file, whatever its compression and encoding."""

import contextlib
import io
import itertools
import lzma
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
from xopen import xopen

from tabtree.errors import InputError, listing

# With more to choose from, a few accented letters would be read in some other language's encoding.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
FAULTS = (EOFError, OSError, UnicodeError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile)


class TextFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding or self._find_encoding()

    @contextlib.contextmanager
    def opened(self) -> Iterator[TextIO]:
        with self.raw() as raw:
            try:
                is_utf8 = self.encoding.lower().replace("_", "-") in ("utf-8", "utf8")
                yield io.TextIOWrapper(raw, "utf-8-sig" if is_utf8 else self.encoding)
            except (UnicodeError, LookupError) as error:
                raise InputError(
                    f"{self.path} cannot be read as {self.encoding} text ({error}). "
                    "If it is a text file, give its --encoding."
                ) from None

    @contextlib.contextmanager
    def raw(self) -> Iterator[Any]:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            try:
                if file.peek(4).startswith(b"PK\x03\x04"):
                    archive = stack.enter_context(zipfile.ZipFile(file))
                    yield stack.enter_context(archive.open(self._only_member(archive)))
                else:  # with no name, xopen goes by the content, which a wrong suffix cannot fool
                    file.raw.name = None  # type: ignore[attr-defined]
                    yield stack.enter_context(xopen(file, "rb", threads=0))
            except Exception as error:
                if isinstance(error, FAULTS) or re.search("zlib|zip|zstd", type(error).__module__):
                    raise InputError(f"{self.path} is truncated or damaged: {error}.") from None
                raise

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        names = [n for n in archive.namelist() if n.rpartition("/")[2][:1] not in ("", ".")]
        if len(names) != 1:
            raise InputError(f"{self.path} must hold one file, not {len(names)}: {listing(names)}.")
        return names[0]

    def _find_encoding(self) -> str:
        with self.raw() as file:
            sample = file.read(2**16)
            if b"\0" not in sample[:2000]:  # only lines beyond ASCII tell, and they may come late
                sample += file.readline()
                while sample.isascii() and (block := file.read(2**16) + file.readline()):
                    sample = (
                        sample if block.isascii() else block + file.read(2**16) + file.readline()
                    )
                lines = (line for line in sample.splitlines(True) if not line.isascii())
                sample = b"".join(itertools.islice(lines, 200))
        allowed = _ENCODINGS if b"\0" in sample else [*_ENCODINGS[:3], "cp1252"]
        found = charset_normalizer.from_bytes(
            sample, threshold=float("inf"), cp_isolation=allowed, preemptive_behaviour=False
        )
        fitting = {name for match in found for name in match.could_be_from_charset}
        if not sample or ("utf_8" in fitting and b"\0" not in sample):
            return "utf-8"
        if (best := found.best()) is None:
            raise InputError(f"{self.path} is not a table. If it is text, give its --encoding.")
        if best.encoding == "cp1252":
            warnings.warn(
                f"{self.path} is not UTF-8, so it is read as Windows-1252. If its letters come out "
                "wrong, give its --encoding.",
                stacklevel=2,
            )
        return best.encoding.replace("_", "-")
