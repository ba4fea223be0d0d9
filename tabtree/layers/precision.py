"""Accelerators multiply float32 with about three digits, unless they are asked for all.

That is too coarse before a hard threshold, where it flips a gate, and before a variance, where a
norm magnifies it.
"""

import contextlib
from collections.abc import Iterator

import jax

EXACT = jax.lax.Precision.HIGHEST


@contextlib.contextmanager
def in_float32() -> Iterator[None]:
    """Turns `jax_enable_x64` off within the block, for programs whose types are fixed."""
    with jax.enable_x64(False):
        yield
