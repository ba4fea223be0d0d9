"""Finding a column by its name, however its case and spacing were typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from tabtree.data.columns.cells import tidy_word


def loose(name: str) -> str:
    """Returns what two spellings of one name have in common: all but their case and spacing."""
    if name.isascii() and name.isprintable():  # as most are, which is quicker
        return " ".join(name.lower().split())
    return " ".join(unicodedata.normalize("NFKC", tidy_word(name)).casefold().split())


def find_columns(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str | None]:
    """Returns for each wanted name itself, or else the only one that is loosely equal, or None."""
    exact, similar = set(names), defaultdict(list)
    chosen = {name: name if name in exact else None for name in wanted}
    if absent := [name for name in chosen if name not in exact]:
        for name in exact:
            similar[loose(name)].append(name)
        for name in absent:
            if len(similar[loose(name)]) == 1:
                (chosen[name],) = similar[loose(name)]
    return chosen


def find_column(wanted: str, names: Iterable[str]) -> str | None:
    """Returns the one of `names` that `wanted` means, or None."""
    return find_columns([wanted], names)[wanted]


def find_any(usual: Iterable[str], names: Iterable[str]) -> str | None:
    """Returns the first of the `usual` names that is among `names`, as those spell it."""
    return next(filter(None, find_columns(usual, names).values()), None)
