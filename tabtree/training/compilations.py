"""Bounds how many compiled programs a process keeps.

JAX keeps thousands. On a CPU each holds hundreds of memory mappings, and Linux allows a process
about 65,000, so a search over a few hundred shapes would crash it.
"""

from collections.abc import Hashable

import jax

MAX_KINDS = 32
_kinds: set[Hashable] = set()


def note_fit(kind: Hashable) -> None:
    """Counts a fit, and empties JAX's caches after too many kinds. One kind shares its programs."""
    _kinds.add(kind)
    if len(_kinds) > MAX_KINDS:
        _kinds.clear()
        jax.clear_caches()
