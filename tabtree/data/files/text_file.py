"""From bytes to text, whatever the file's compression and encoding."""

import contextlib
import io
import itertools
import lzma
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from tabtree.errors import InputError, listing

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_TWO_BYTE_PAGES = ("cp932", "cp949", "cp950", "gb18030")
CODE_PAGES = (
    *(f"cp{number}" for number in (1252, 1250, 1251, *range(1253, 1258), 874)),
    *(*_TWO_BYTE_PAGES, "mac-roman"),
)
# A lone £ or ° fits any code page, so another must be this much likelier than the commonest one.
_WESTERN_PRIOR = {"cp1252": 0.01}
_FAULTS = (EOFError, OSError, UnicodeError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile)


def find_encoding(path: Path, code_pages: Sequence[str] = CODE_PAGES) -> str:
    """Returns a file's encoding: one of Unicode's, or one of these code pages."""
    with open_bytes(path) as file:
        sample = file.read(2**16)
        if sample.count(0) <= len(sample) / 10:  # not UTF-16, so only words beyond ASCII can tell
            later = iter(lambda: file.read(2**16) + file.readline(), b"")
            blocks = itertools.chain([sample + file.readline()], later)
            telling = itertools.islice(itertools.filterfalse(bytes.isascii, blocks), 4)
            words = dict.fromkeys(re.split(b"[\0-?]", b"".join(telling)))  # repeats would mislead
            sample = b"\n".join([b"", *itertools.filterfalse(bytes.isascii, words), b""])
            if sample.isascii():
                return "utf-8"
    if not re.search(b"[\x80-\xff]{2}", sample):  # or the two bytes of °C may pass for one letter
        code_pages = [page for page in code_pages if page not in _TWO_BYTE_PAGES] or code_pages
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=[*_UNICODE, *code_pages],
        no_match_encoding=code_pages[0],
        compat_names=False,
    )
    best = max(guesses, key=lambda g: g["confidence"] + _WESTERN_PRIOR.get(g["encoding"] or "", 0))
    if best["encoding"] is None:
        raise InputError(f"{path} is not a table. If it is text, give its --encoding.")
    return best["encoding"].removesuffix("-sig")


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Opens a file as text, with one kind of line end and no byte-order mark."""
    is_utf8 = re.fullmatch("utf[-_]?8", encoding, re.IGNORECASE)
    with open_bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, "utf-8-sig" if is_utf8 else encoding)
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{path} cannot be read as {encoding} text ({error}). Either it is not a table, or "
                "it needs another --encoding."
            ) from None


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file's content, which may be compressed, or be the only file in a zip."""
    with path.open("rb") as file:
        try:
            if file.peek(4).startswith(b"PK\x03\x04"):
                with zipfile.ZipFile(file) as archive:
                    names = [n for n in archive.namelist() if re.search(r"(^|/)[^./][^/]*$", n)]
                    if len(names) != 1:
                        count = f"not {len(names)}: {listing(names)}"
                        raise InputError(f"{path} must hold one file, {count}.")
                    with archive.open(names[0]) as member:
                        yield member
            else:  # with no name, xopen goes by the content, which a wrong suffix cannot fool
                file.raw.name = None  # type: ignore[attr-defined]
                with xopen(file, "rb", threads=0) as content:
                    yield content
        except Exception as error:
            if isinstance(error, _FAULTS) or re.search("zlib|zip|zstd", type(error).__module__):
                raise InputError(f"{path} is truncated or damaged: {error}.") from None
            raise


def zip_members(path: Path) -> list[str]:
    """Returns the names in a zip, as workbooks are too, and none for any other path."""
    if path.is_file():
        with contextlib.suppress(*_FAULTS), zipfile.ZipFile(path) as archive:
            return archive.namelist()
    return []
