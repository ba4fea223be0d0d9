"""Finding a column by its name, however its case and spacing were typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from tabtree.data.columns.cells import tidy_word


def loose(name: str) -> str:
    """What two spellings of one name have in common."""
    if name.isascii() and " " not in name and name.isprintable():
        return name.lower()
    plain = unicodedata.normalize("NFKC", tidy_word(name))
    return " ".join(plain.casefold().split())


def find_columns(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str | None]:
    """For each: the name itself, or else the only one that differs just in case or spacing."""
    exact, near = set(names), defaultdict(list)
    found: dict[str, str | None] = {name: name if name in exact else None for name in wanted}
    if absent := [name for name, own in found.items() if own is None]:
        for name in exact:
            near[loose(name)].append(name)
        found |= {name: own[0] for name in absent if len(own := near[loose(name)]) == 1}
    return found


def find_column(name: str, names: Iterable[str]) -> str | None:
    return find_columns([name], names)[name]


def find_any(usual: Iterable[str], names: Iterable[str]) -> str | None:
    return next(filter(None, find_columns(usual, names).values()), None)
