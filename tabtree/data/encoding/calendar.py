"""A date's weekday, month and hour, in UTC. They repeat, which its count of seconds cannot show."""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # of NumPy or of JAX, whichever the argument `xp` is
Parts = tuple[tuple[str, str], ...]  # (column, part)
_SECONDS_A_DAY = 86_400
_CYCLE_DAYS = 146_097  # in 400 years, after which the calendar repeats


def _weekday(seconds: Array, xp: ModuleType) -> Array:
    """Returns 0 for a Monday."""
    return (xp.floor(seconds / _SECONDS_A_DAY) + 3) % 7


def _month(seconds: Array, xp: ModuleType) -> Array:
    """Returns 1 for January. Years are counted from March, so that a leap day comes last."""
    day = (xp.floor(seconds / _SECONDS_A_DAY) + 719_468) % _CYCLE_DAYS  # 1 March 2000 is day 0
    leaps = xp.floor(day / 1460) - xp.floor(day / 36_524) + xp.floor(day / 146_096)
    year = xp.floor((day - leaps) / 365)
    in_year = day - (365 * year + xp.floor(year / 4) - xp.floor(year / 100))
    return (xp.floor((5 * in_year + 2) / 153) + 2) % 12 + 1


def _hour(seconds: Array, xp: ModuleType) -> Array:
    return xp.floor(seconds / 3600) % 24


# Plain arithmetic on seconds since 1970, so that an exported graph can do it too.
PARTS: dict[str, Callable[[Array, ModuleType], Array]] = {
    "weekday": _weekday,
    "month": _month,
    "hour": _hour,
}


def varying_parts(dates: Mapping[str, np.ndarray]) -> Parts:
    """Returns the parts that take several values, given each date column in seconds [rows]."""
    return tuple(
        (name, part)
        for name, seconds in dates.items()
        for part, compute in PARTS.items()
        if len(np.unique(compute(seconds[np.isfinite(seconds)], np))) > 1
    )


def names_of(parts: Parts) -> list[str]:
    """Returns a feature name for each part, such as "weekday(sold)"."""
    return [f"{part}({name})" for name, part in parts]


def with_parts(numbers: Array, names: Sequence[str], parts: Parts, xp: ModuleType = np) -> Array:
    """Appends the parts to the columns of these `names`: [rows, columns + parts]."""
    added = [PARTS[part](numbers[:, names.index(name)], xp) for name, part in parts]
    return xp.concatenate([numbers, xp.stack(added, axis=1)], axis=1) if added else numbers
