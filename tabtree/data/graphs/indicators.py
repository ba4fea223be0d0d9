"""A vertex's category as features: a column named "key=value" for each value, of ones and zeros."""

from collections.abc import Sequence

import numpy as np

from tabtree.errors import InputError

MAX_INDICATORS = 10_000


def indicators(key: str, cells: Sequence[object]) -> tuple[np.ndarray, list[str]]:
    """Returns bool [vertices, values], and the columns' names. A cell of None is missing."""
    names = [f"{key}={value}" for value in sorted({str(c) for c in cells if c is not None})]
    require_few(names)
    by_vertex = np.array([f"{key}={cell}" if cell is not None else "" for cell in cells], str)
    return by_vertex[:, None] == np.array(names, str), names


def key_of(name: str) -> str | None:
    """Returns the "key" of a feature named "key=value", and None for any other feature."""
    return name.partition("=")[0] if "=" in name else None


def require_few(names: Sequence[str]) -> None:
    """Refuses more indicators than `MAX_INDICATORS`."""
    if len(names) > MAX_INDICATORS:
        raise InputError(
            f"The vertices' text has over {MAX_INDICATORS:,} values, the limit, such as "
            f"{names[-1]!r:.40}. Choose with Graph.from_networkx(graph, attributes=…)."
        )


def in_order(features: np.ndarray, names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Returns the `wanted` columns. One that is absent is zero: no vertex has that value."""
    places = {name: place for place, name in enumerate(names)}
    return np.pad(features, ((0, 0), (0, 1)))[:, [places.get(name, -1) for name in wanted]]
